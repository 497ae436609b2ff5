"""Training a readout on a frozen encoder, for each fold and seed."""
