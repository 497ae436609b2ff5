"""Recipes, which define datasets."""
