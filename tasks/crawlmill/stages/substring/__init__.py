"""Removal of long repeated passages."""
