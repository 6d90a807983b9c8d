import signal
from itertools import groupby

import psutil
import pytest

from sweeps.api import open_sweep, run_sweep
from sweeps.events import RunCommitted
from tests.support.manual import python_blocks
from uda_core.errors import InputError


def test_a_script_sweeps_its_own_method_on_workers_that_lack_the_file(tmp_path, shapes, capsys):
    method = tmp_path / "vanishing.py"
    method.write_text(
        python_blocks("extending.md")[0] + "__import__('pathlib').Path(__file__).unlink(True)\n"
    )
    seen, handler = [], signal.getsignal(signal.SIGINT)
    results = run_sweep(
        "emixnet_gamma",
        tmp_path / "out",
        add_method=[method],
        dataset=shapes,
        tasks=["dark:light"],
        backbone="lenet",
        frozen=False,
        on_event=seen.append,
        **{"steps": 8, "samples": 2, "seeds": 1, "set": {"batch_size": 4, "rungs": [], "holdout": True}},
    ).to_pylist()
    assert not method.exists()
    assert {row["method"] for row in results} == {"source_only", "emixnet", "vanishing"}
    assert {(row["status"], row["params.batch_size"]) for row in results} == {("done", 4)}
    assert "Finished in" in capsys.readouterr().out
    assert signal.getsignal(signal.SIGINT) is handler
    kinds = [kind.__name__ for kind, _ in groupby(map(type, seen))]
    assert kinds == ["PlanMade", "Preparing", "RecordOpened", "TrainingStarted", "RunCommitted", "Finished"]
    assert open_sweep(tmp_path / "out").results.to_pylist() == results


@pytest.mark.parametrize(
    ("space", "flags", "complaint"),
    [
        ("emixnet_gama", {}, "^unknown space"),
        ("emixnet_gamma", {"sample": 3}, "did you mean 'samples'"),
        ("emixnet_gamma", {"set": {"gama": 2}}, "^unknown setting"),
        ("emixnet_gamma", {"max_concurrent": 0}, "max_concurrent"),
    ],
)
def test_bad_input_raises(space, flags, complaint, tmp_path):
    with pytest.raises(InputError, match=complaint):
        run_sweep(space, tmp_path, **flags)


@pytest.mark.parametrize(
    ("raised", "kind", "match"),
    [("OSError(28, 'No space left')", OSError, "No space left"), ("KeyError('a bug')", KeyError, "a bug")],
)
def test_an_error_keeps_its_kind(tmp_path, shapes, raised, kind, match):
    # A method's file runs in the sweep's process, so it can make the next write fail.
    fail = f"\nimport os\ndef fail(_): raise {raised}\nos.fsync = fail\n"
    (tmp_path / "mine.py").write_text(python_blocks("extending.md")[0] + fail)
    with pytest.raises(kind, match=match):
        run_sweep(
            "emixnet_gamma",
            tmp_path / "out",
            add_method=tmp_path / "mine.py",
            dataset=shapes,
            backbone="lenet",
        )


def test_an_observer_that_raises_stops_the_sweep_and_leaves_no_process(tmp_path, shapes):
    def impatient(event):
        if isinstance(event, RunCommitted):
            raise TimeoutError

    before = psutil.Process().children()
    with pytest.raises(TimeoutError):
        run_sweep(
            "emixnet_gamma",
            tmp_path,
            dataset=shapes,
            backbone="lenet",
            steps=40,
            max_concurrent=2,
            on_event=impatient,
        )
    assert psutil.Process().children() == before
    assert "unfinished" in open_sweep(tmp_path).results["status"].to_pylist()
