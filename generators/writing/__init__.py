"""Writing a dataset's folder: its shards, index, card and preview."""
