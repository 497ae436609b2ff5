"""Helpers that know nothing about the benchmark: errors, files, text and progress bars."""
