"""Synthetic text: documents rewritten by a language model."""
