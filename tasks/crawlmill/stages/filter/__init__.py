"""The filter chain. It runs inside the reading step, so text is stored only after filtering."""
