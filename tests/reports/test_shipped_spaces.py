"""Every shipped space, end to end, on a generated copy of its dataset's layout."""

import pytest
from pyarrow import parquet

from sweeps.record.store import Record
from sweeps.reports.charts.papers import requested_figures
from sweeps.reports.comparison import Comparison
from sweeps.reports.published import printed_table, quoted_rows
from sweeps.reports.results import Results
from sweeps.reports.tables import ARM, arm_table
from sweeps.spaces.loading import load_space, shipped_spaces
from tests.support.commands import uda_sweep
from tests.support.layouts import write_benchmark

SMALL = ("--steps", 2, "--seeds", 1, "--set", "batch_size=4", "--set", "evaluations=2")
SMALL_BACKBONE = ("--backbone", "test_resnet", "--set", "pretrained=false", "--set", "image_size=32")
FIRST_TASKS = {"officehome": ["Ar:Cl", "Rw:Pr"], "office31": ["A:W", "D:A"], "imageclef": ["I:P", "C:I"]}
COMPARISONS = {*(f"dada_table{n}" for n in (1, 2, 3, 4)), *(f"emixnet_table{n}" for n in (1, 2, 3))}
NO_PRINTED_ROW = {"Source-only", "neither"}


@pytest.fixture(scope="module")
def data_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("benchmarks")
    for name in ("office31", "officehome", "imageclef", "visda2017", "digits"):
        write_benchmark(root, name, per_class=3)
    return root


@pytest.mark.parametrize("name", shipped_spaces())
def test_the_space_runs(name, data_root, tmp_path):
    space = load_space(shipped_spaces()[name])
    has_digit_net = space.dataset.startswith("digits") and not space.frozen
    flags = [*SMALL, *(() if has_digit_net else SMALL_BACKBONE)]
    flags += ["--dataset", "office31", "--tasks", "A:W"] if space.combine else []
    flags += ["--samples", 2] if space.search else []
    if space.dataset in FIRST_TASKS and not space.tasks:
        # Comparisons of many methods are the slowest spaces, so one task does for them.
        flags += ["--tasks", ",".join(FIRST_TASKS[space.dataset][: 1 if name in COMPARISONS else 2])]
    finished = uda_sweep("run", "--space", name, "--data-root", data_root, "--out", tmp_path, *flags)
    assert finished.status == 0, finished.output

    comparison = Comparison(Results(Record(tmp_path)))
    assert all(arm.average.mean is not None for arm in comparison.arms)
    assert len(list(requested_figures(comparison))) >= len(space.figures)
    if not space.search and not space.combine:
        assert "paper recipe" in (tmp_path / "tables/arms.md").read_text()
        rows = parquet.read_table(tmp_path / "results.parquet").to_pylist()
        settings = {
            str({key: value for key, value in row.items() if key.startswith(("params.", "method"))})
            for row in rows
        }
        assert len(settings) == max(1, len(space.arms)), "no two arms are the same"
    if space.paper:
        printed = {row[ARM] for row in arm_table(comparison).printed_rows}
        assert {arm.name for arm in space.arms} - printed <= NO_PRINTED_ROW
    if name in COMPARISONS:
        plan = comparison.plan
        run_or_quoted = {*plan.presentation.paper_rows.values(), *quoted_rows(plan)}
        assert printed_table(plan).keys() <= run_or_quoted
