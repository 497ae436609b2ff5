"""Scoring, ranking and comparing submissions."""
