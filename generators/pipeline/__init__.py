"""The pipeline runs the stages of generation on worker processes, and resumes interrupted runs."""
