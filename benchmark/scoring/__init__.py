"""The metrics of a submission, and their confidence intervals."""
