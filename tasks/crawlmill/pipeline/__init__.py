"""Turns inputs and a recipe into a plan, and runs it on this machine."""
