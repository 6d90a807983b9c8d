"""Running segments of training, on Ray Tune or in this process, and committing them."""
