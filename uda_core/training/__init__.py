"""The training loop, with its batches, evaluations, checkpoints and device."""
