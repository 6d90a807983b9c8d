"""Measurements on stored features, for the reader alone. Some need target labels."""
