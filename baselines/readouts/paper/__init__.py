"""SO-OPF, and the readouts that the paper compares it with."""
