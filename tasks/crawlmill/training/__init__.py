"""Trains small fastText classifiers."""
