"""An exported model: its two files, and predicting with it. Predicting needs no cache, download or Ray."""
