import numpy as np
from safetensors.numpy import load_file

from sweeps.record.store import Record
from tests.support.commands import uda_sweep


def last_scores(folder, features, labels, *flags):
    (folder / "data").mkdir(exist_ok=True)
    np.savez(folder / "data/a.npz", features=features, labels=labels)
    np.savez(folder / "data/b.npz", features=features + 0.01)
    out = folder / f"out{len(flags)}"
    flags = ("--dataset", folder / "data", "--steps", 100, "--set", "evaluations=1", "--out", out, *flags)
    finished = uda_sweep("train", "--method", "source_only", "--set", "lr=0.5", *flags)
    assert finished.status == 0, finished.output
    return Record(out).best_runs(0)[0].evaluations[-1].scores


def test_the_score_samples_all_kinds_of_row_although_each_has_many_copies(tmp_path):
    features = np.random.default_rng(0).integers(2, size=(20_000, 4)).astype(float)
    scores = last_scores(tmp_path, features, features[:, 0].astype(int))
    assert scores["geometry"] == 1
    (geometry,) = (tmp_path / "out0/data").glob("*.geometry.*")
    assert 0.45 < load_file(geometry)["source_labels"].mean() < 0.55
    assert len(np.unique(load_file(geometry)["target"], axis=0)) == 16


def test_many_classes_are_clustered_only_if_that_is_the_score(tmp_path):
    features, labels = np.random.default_rng(0).normal(size=(404, 8)), np.arange(404) % 101
    assert "class_ami" not in last_scores(tmp_path, features, labels)
    assert "class_ami" in last_scores(tmp_path, features, labels, "--set", "score=class_ami")
