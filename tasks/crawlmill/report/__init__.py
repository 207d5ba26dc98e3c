"""Reads a dataset: its counts, documents, ledger and release."""
