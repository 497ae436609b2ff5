"""The `standard` readout, the one fixed probe for comparing encoders."""
