"""Reading back what W&B was given, and comparing it with a sweep's Parquet files."""

import json
import struct

from pyarrow import parquet
from wandb.proto.wandb_internal_pb2 import Record

from tests.tracking.stand_in import StoredRun

_BLOCK = 32768
_CHUNK_HEADER = struct.Struct("<IHB")
_FULL, _LAST = 1, 4


def _records(path):
    """A `.wandb` file is a LevelDB log of protocol buffers, after a header as long as a chunk's."""
    content, at, pieces = path.read_bytes(), _CHUNK_HEADER.size, b""
    while at < len(content):
        if (left := -at % _BLOCK) < _CHUNK_HEADER.size:
            at += left
        _, length, kind = _CHUNK_HEADER.unpack_from(content, at)
        at += _CHUNK_HEADER.size + length
        pieces += content[at - length : at]
        if kind in (_FULL, _LAST):
            yield Record.FromString(pieces)
            pieces = b""


def _values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def offline_runs(out):
    runs = {}
    for path in out.glob("wandb/**/*.wandb"):
        run = StoredRun()
        for record in _records(path):
            if record.HasField("run"):
                assert runs.setdefault(record.run.run_id, run) is run, "two files hold one run"
                config = {name: {"value": value} for name, value in _values(record.run.config.update).items()}
                run.fields = {"config": json.dumps(config), "tags": list(record.run.tags)}
            elif record.HasField("history"):
                run.history.append(_values(record.history.item) | {"_step": record.history.step.num})
            elif record.HasField("summary"):
                run.summary |= _values(record.summary.update)
            elif record.HasField("exit"):
                run.exit_code = record.exit.exit_code
    return runs


def table(out, name):
    return parquet.read_table(out / f"{name}.parquet").to_pylist()


def _measurements(row):
    return {
        name.replace(".", "/"): value
        for name, value in row.items()
        if name.startswith(("train.", "scores.")) or name in ("score", "target_accuracy", "step_seconds")
        if value is not None
    }


def assert_mirrors(runs, out, apart_from=()):
    """W&B has each run once, with its status and settings, and each evaluation once, in order."""
    sweep = json.loads((out / "sweep.json").read_text())["id"]
    results, history = table(out, "results"), table(out, "history")
    assert sorted(runs) == [f"{sweep}-{row['run_id']}" for row in results]
    for row in results:
        run = runs[f"{sweep}-{row['run_id']}"]
        for name in ("arm", "task", "seed", "status", "selected", "oracle"):
            assert run.config[name] == row[name]
        assert run.config["params"]["lr"] == row["params.lr"]
        marks = {mark for mark in ("selected", "oracle") if row[mark]}
        assert set(run.fields["tags"]) == {row["status"], *marks}
        assert run.exit_code == (row["status"] in ("failed", "diverged"))
        finished = row["status"] == "done"
        assert run.summary.get("final_target_accuracy") == (row["target_accuracy"] if finished else None)

        logged = [
            (
                each["_step"],
                {
                    name: value
                    for name, value in each.items()
                    if not name.startswith(("_", "task", *apart_from))
                },
            )
            for each in run.history
        ]
        assert logged == [
            (each["step"], _measurements(each | dict.fromkeys(apart_from)))
            for each in history
            if each["run_id"] == row["run_id"]
        ]
