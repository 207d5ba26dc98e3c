"""How a dataset's documents and the verdicts on them are stored and read back."""
