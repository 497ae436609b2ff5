"""Asking vision-language models what changed."""
