"""The text of the dataset cards: a template, what all datasets share, and a file for each source."""
