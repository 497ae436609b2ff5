"""Helpers that know nothing about the benchmark: errors, files, formatting, plugins and progress bars."""
