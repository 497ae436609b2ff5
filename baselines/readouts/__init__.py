"""Readouts: from a pair's patch tokens to a support slot and an operation slot."""
