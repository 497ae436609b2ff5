"""Making datasets: recipes, scene sources, operations, shards, and running the work."""
