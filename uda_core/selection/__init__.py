"""Judging a run without target labels. NumPy arrays go in, and numbers come out."""
