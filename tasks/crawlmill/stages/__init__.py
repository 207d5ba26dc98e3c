"""The stages. Each step is a function of one unit."""
