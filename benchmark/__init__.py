"""The protocol: the grid, datasets on disk, submissions and metrics."""
