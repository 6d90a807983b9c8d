"""Bringing Weights & Biases up to date with a record.

`publisher` is the way in. The `sender` has a process of its own, and only that process imports wandb.
"""
