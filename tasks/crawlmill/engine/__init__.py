"""Runs steps of independent units and remembers what is done. It knows no stage by name."""
