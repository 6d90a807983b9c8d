"""A trained model as two files, and predicting with it. Nothing here needs a cache, a download or Ray."""
