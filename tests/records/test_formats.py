"""What an earlier version stored still opens, whole. Never remake these folders; add one for a new format.

They are copies of real sweeps on 40 generated rows, without their checkpoints.
"""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pyarrow import parquet
from safetensors.numpy import save

from sweeps.record import schema
from tests.support.commands import uda_sweep
from uda_core.datasets.tables.format import ColumnFormat
from uda_core.export import card as card_schema
from uda_core.export.model import Model
from uda_core.models.spec import PixelFormat

HERE = Path(__file__).parent


@pytest.mark.parametrize("number", range(1, schema.FORMAT + 1))
def test_a_stored_record_gives_the_results_that_it_gave(number, tmp_path):
    stored = HERE / f"format{number}"
    shutil.copytree(
        stored, copy := tmp_path / "copy", ignore=shutil.ignore_patterns("results.*", "history.*")
    )
    finished = uda_sweep("report", copy, page=True)
    assert finished.status == 0
    assert "4 candidates: 1 diverged, 2 done, 1 pruned" in finished.output
    for name in ("results.parquet", "history.parquet"):
        then = parquet.read_table(stored / name)
        assert parquet.read_table(copy / name, columns=then.column_names).to_pylist() == then.to_pylist()


@pytest.mark.parametrize("number", range(1, card_schema.FORMAT + 1))
def test_a_stored_model_predicts(number, tmp_path):
    head = "classifier" if number == 1 else "members.0.classifier"
    tensors = {f"{head}.weight": np.eye(2, dtype=np.float32), f"{head}.bias": np.zeros(2, np.float32)}
    card = json.loads((HERE / f"format{number}/models/lab-field/model.json").read_text())
    for name in ("mean", "scale") if number > 1 else ():
        tensors[f"scalers.0.{name}"] = np.array(card["inputs"][0]["preprocessing"][name])
    weights = save(tensors)
    (tmp_path / "model.safetensors").write_bytes(weights)
    (tmp_path / "model.json").write_text(
        json.dumps(card | {"weights_sha256": hashlib.sha256(weights).hexdigest()})
    )
    (tmp_path / "rows.csv").write_text("height,width\n-0.351,3.5\n2.5,0.7285\n")
    predictions = Model(tmp_path).predict(tmp_path / "rows.csv").to_pydict()
    assert predictions["label"] == ["large", "small"]
    assert predictions["confidence"] == pytest.approx([0.875, 0.973], abs=0.001)


def keys_of(model):
    """For each class within a document, each key's type, and whether a file may leave the key out."""

    def bare(schema):
        if isinstance(schema, dict):
            return {key: bare(each) for key, each in schema.items() if key not in ("title", "description")}
        return [bare(each) for each in schema] if isinstance(schema, list) else schema

    schema = model.model_json_schema()
    return {
        f"{part['title']}.{key}": [
            json.dumps(bare(field), sort_keys=True),
            key not in part.get("required", ()),
        ]
        for part in (schema, *schema.get("$defs", {}).values())
        for key, field in part.get("properties", {}).items()
    }


def stored_keys():
    documents = (
        schema.Header,
        schema.Candidate,
        schema.Run,
        schema.Outcome,
        ColumnFormat,
        PixelFormat,
        card_schema.Card,
    )
    return {key: facts for document in documents for key, facts in keys_of(document).items()}


def test_the_stored_keys_change_only_by_gaining_one_with_a_default():
    """If this fails, either undo the change, or start a new format with a migration and a folder here."""
    then = json.loads((HERE / f"format{schema.FORMAT}/keys.json").read_text())
    now = stored_keys()
    assert {key: now.get(key) for key in then} == then
    assert [key for key, (_, optional) in now.items() if key not in then and not optional] == []
