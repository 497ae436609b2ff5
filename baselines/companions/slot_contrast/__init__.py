"""SlotContrast (Manasyan et al., CVPR 2025): slots that are found in clips, with no labels."""
