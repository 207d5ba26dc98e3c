"""The command line. Imports are lazy so that help and status start quickly."""
