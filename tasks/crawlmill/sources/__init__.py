"""Finds input files and reads their records."""
