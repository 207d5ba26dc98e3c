"""Removal of sentences or lines that have been seen before, as in C4 and DCLM."""
