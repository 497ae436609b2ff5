"""Extracting an encoder's patch tokens, and caching them on disk."""
