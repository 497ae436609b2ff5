"""Ranking submissions, and the pages that show the ranking."""
