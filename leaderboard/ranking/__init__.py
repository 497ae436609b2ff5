"""Ranking and comparison of submissions."""
