"""Running jobs, on Ray Tune or in this process, and committing their results."""
