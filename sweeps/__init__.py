"""Sweeps: many runs, planned, searched, executed on Ray Tune, recorded and reported."""
