"""Studies that reproduce methods from related papers. Ranking an encoder needs none of them."""
