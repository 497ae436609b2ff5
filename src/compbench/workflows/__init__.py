"""Workflows that join several packages, such as generating a dataset, running an encoder on it and scoring it."""
