"""Judging a run without target labels. NumPy arrays go in, and numbers come out."""

# Here, so that a space can be read without importing SciPy.
DEFAULT_SCORE = "geometry"
