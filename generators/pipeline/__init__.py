"""Running a recipe from start to finish."""
