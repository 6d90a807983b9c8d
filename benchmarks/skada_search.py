"""The peer of `auto` on a table. benchmarks/auto_speed.py starts it, and reads the accuracy printed."""

import sys
import warnings

import numpy as np

from benchmarks.shifts.peers import label_free_search

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    source, target = (np.load(f"{sys.argv[1]}/{domain}.npz") for domain in ("source", "target"))
    names, labels = np.unique(source["labels"], return_inverse=True)
    predicted = names[label_free_search(source["features"], labels, target["features"])]
    print(100 * (predicted == target["labels"]).mean())
