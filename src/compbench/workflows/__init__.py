"""Commands that join several packages, such as generating a dataset, running an encoder and scoring it."""
