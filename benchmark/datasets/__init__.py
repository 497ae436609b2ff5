"""Generated datasets: their files, grid, folds and pairs, and the suites that group them."""
