"""Generated shifts whose right answers are known."""

import numpy as np

from tests.support.tables import write_table

CENTRES = 4 * np.random.default_rng(0).normal(size=(4, 12)) / 2


def blobs(counts, seed, shift=0.0):
    """Rows of four well-parted classes, with `counts` of each, and their labels."""
    random = np.random.default_rng(seed)
    labels = random.permutation(np.repeat(np.arange(4), counts))
    return (CENTRES[labels] + random.normal(size=(len(labels), 12)) + shift).astype(np.float32), labels


def write_shift(folder, target, labels):
    """The domains `a` and `b`. `labels` are the target's, or None."""
    for name, (rows, classes) in {"a": blobs([40] * 4, seed=1), "b": (target, labels)}.items():
        columns = {f"f{number}": column for number, column in enumerate(rows.T)}
        write_table(folder / f"{name}.parquet", columns | ({} if classes is None else {"label": classes}))
    return folder
