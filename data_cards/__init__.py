"""This package holds the text of the dataset cards: a template, the shared text, and a datasheet for each source."""
