"""Running the product as its users do, at the smallest size."""

import contextlib
import io
from dataclasses import dataclass
from unittest import mock

import pytest

from sweeps.cli.app import main
from sweeps.execution import placing
from sweeps.execution.placing import run_inline
from sweeps.record.store import Record
from sweeps.reports import outputs
from sweeps.terminal.console import console

TINY = ("--backbone", "lenet", "--steps", "8", "--set", "batch_size=4", "--set", "evaluations=2")


@dataclass
class Finished:
    status: int
    output: str


def uda_sweep(*words, page=False):
    """A command in this process. `run` does all that it usually does, but trains here instead of on Ray.

    The HTML page and its figures take seconds, so they are made only if asked for.
    """
    output = io.StringIO()
    with (
        mock.patch.object(placing, "run_on_ray", lambda coordinator, *_: run_inline(coordinator, threads=1)),
        mock.patch.object(outputs, "write_report", outputs.write_report if page else lambda _: None),
        mock.patch("sweeps.execution.placing.local_cores", lambda: 1),
        mock.patch.object(console, "_file", output),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
        pytest.raises(SystemExit) as stop,
    ):
        main([str(word) for word in words])
    return Finished(stop.value.code or 0, output.getvalue())


def outcomes(folder, scores_left_out=()):
    """All that a sweep's runs found, without their timings."""

    def found(evaluation):
        scores = {name: value for name, value in evaluation.scores.items() if name not in scores_left_out}
        return evaluation.step, scores, evaluation.terms

    return {key: list(map(found, run.evaluations)) for key, run in Record(folder).runs.items()}
