"""Methods to compare with: simple ones on pixel statistics, and readouts of frozen encoders."""
