"""The recipes stage reads and checks the TOML files that define datasets."""
