"""Scoring a submission: its metrics and their confidence intervals."""
