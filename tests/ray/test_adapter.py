"""Data from memory: `Adapter`, and `run_sweep` with arrays and data frames."""

import pickle

import numpy as np
import pandas
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from sweeps import Adapter, InputError, Model, run_sweep
from tests.support.shifts import blobs

(SOURCE, CLASSES), (TARGET, TRUTH) = blobs([30] * 4, seed=1), blobs([20] * 4, seed=2, shift=0.5)


def frame(rows):
    colours = np.array(["red", "blue", None])[np.arange(len(rows)) % 3]
    return pandas.DataFrame(rows).add_prefix("f").assign(colour=pandas.Categorical(colours))


def test_an_adapter_is_an_estimator_whose_model_can_be_pickled_and_saved(tmp_path, capsys):
    # As numbers, these sort otherwise than as text.
    names = np.array([10, 9, 3, 200])
    adapter = clone(Adapter(flags={"steps": 30}))
    with pytest.raises(NotFittedError):
        adapter.predict(TARGET)
    target = frame(TARGET)
    adapter.fit(frame(SOURCE), pandas.Series(names[CLASSES]), target)
    assert "Finished" in capsys.readouterr().out
    assert adapter.score(target, names[TRUTH]) > 0.9
    probabilities = adapter.predict_proba(target)
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-5)
    np.testing.assert_array_equal(adapter.classes_, [3, 9, 10, 200])
    copy = pickle.loads(pickle.dumps(adapter))
    np.testing.assert_array_equal(copy.predict_proba(target[target.columns[::-1]]), probabilities)
    assert copy.predict(target[:1]) == adapter.predict(target)[0]
    with pytest.raises(InputError, match="lacks 1 of the source's columns: 'f0'"):
        copy.predict(target.drop(columns="f0"))

    copy.save(tmp_path / "model")
    target.to_csv(tmp_path / "target.csv")
    saved = Model(tmp_path / "model").predict(tmp_path / "target.csv")["label"].to_pylist()
    assert saved == [*map(str, adapter.predict(target))]


def test_a_sweep_of_arrays_resumes_and_takes_a_users_backbone_to_its_workers(tmp_path):
    (tmp_path / "space.yaml").write_text("method: dan\nbackbone: net.py\nsteps: 20")
    (tmp_path / "net.py").write_text(
        "import torch\ndef build(pretrained, columns): return torch.nn.Linear(columns, 8)"
    )
    domains = {"lab": (SOURCE, CLASSES), "field": (TARGET, TRUTH)}
    first, again = (
        run_sweep(tmp_path / "space.yaml", tmp_path / "out", dataset=domains, tasks="lab:field")
        for _ in range(2)
    )
    assert first == again
    (row,) = first.to_pylist()
    assert row["target_accuracy"] > 50
    assert "net.py" in row["backbone"] and row["backbone"].endswith("from scratch")


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ((SOURCE, CLASSES[1:]), "120 rows and 119 labels"),
        ((SOURCE[..., None], CLASSES), r"shape \(rows, features\)"),
        ((SOURCE, np.eye(4)[CLASSES]), "one for each row"),
    ],
)
def test_arrays_of_the_wrong_shape_are_refused(source, complaint):
    with pytest.raises(InputError, match=complaint):
        Adapter().fit(*source, TARGET)
