"""`diagnose`: whether artefact tokens corrupt "where" (after Darcet et al., arXiv 2309.16588)."""
