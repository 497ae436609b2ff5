"""SlotContrast (Manasyan et al., CVPR 2025): learning object slots from video clips without labels."""
