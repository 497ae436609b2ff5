"""I-JEPA (Assran et al., arXiv 2301.08243): pretraining a small ViT by predicting tokens."""
