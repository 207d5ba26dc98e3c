"""Recipes: validated YAML that says what each stage does."""
