"""An exported model: its files, and predicting with it. Predicting needs no cache, download or Ray."""
