"""Sweeps, which run every combination of some datasets, encoders, readouts and layers."""
