"""From files on disk to batches: find, index, cache, split, sample, augment."""
