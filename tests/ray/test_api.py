import signal

import pytest

from sweeps.api import run_sweep
from tests.support.manual import python_blocks
from uda_core.errors import InputError


def test_a_script_sweeps_its_own_method_on_workers_that_lack_the_file(tmp_path, shapes, capsys):
    method = tmp_path / "vanishing.py"
    method.write_text(
        python_blocks("extending.md")[0] + "__import__('pathlib').Path(__file__).unlink(True)\n"
    )
    handler = signal.getsignal(signal.SIGINT)
    results = run_sweep(
        "emixnet_gamma",
        tmp_path / "out",
        add_method=[method],
        dataset=shapes,
        tasks=["dark:light"],
        backbone="lenet",
        frozen=False,
        **{"steps": 8, "samples": 2, "seeds": 1, "set": {"batch_size": 4, "rungs": [], "holdout": True}},
    ).to_pylist()
    assert not method.exists()
    assert {row["method"] for row in results} == {"source_only", "emixnet", "vanishing"}
    assert {(row["status"], row["params.batch_size"]) for row in results} == {("done", 4)}
    assert "Finished in" in capsys.readouterr().out
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.parametrize(
    ("space", "flags", "complaint"),
    [("emixnet_gama", {}, "^unknown space"), ("emixnet_gamma", {"sample": 3}, "--samples")],
)
def test_bad_input_raises(space, flags, complaint, tmp_path):
    with pytest.raises(InputError, match=complaint):
        run_sweep(space, tmp_path, **flags)
