"""What a run will give and cost, from a small sample of its input."""
