"""A user's method file, through every command. The worked example is read from the manual."""

import re
import shutil
from pathlib import Path

import pytest
from pyarrow import parquet

from sweeps import open_sweep
from sweeps.record.store import Record
from tests.support.commands import TINY, outcomes, uda_sweep
from tests.support.manual import python_blocks
from uda_core.contract.checks import Breach, a_resumed_run_equals_an_unbroken_one, check_method, run_check
from uda_core.contract.toy import small_trainer, toy_task
from uda_core.errors import InputError
from uda_core.export.model import Model
from uda_core.own_code import MOST_BYTES

EXAMPLE = python_blocks("extending.md")[0]


@pytest.fixture(autouse=True)
def coral(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("coral.py").write_text(EXAMPLE)


@pytest.fixture
def on_shapes(shapes):
    return ("--dataset", shapes, "--tasks", "dark:light", *TINY, "--out", "out")


def rows():
    return parquet.read_table("out/results.parquet").to_pylist()


def test_the_example_is_short_and_keeps_the_contract():
    assert len(EXAMPLE.splitlines()) < 40
    finished = uda_sweep("check", "coral.py")
    assert finished.status == 0, finished.output
    assert "Weight of the distance between the covariances." in uda_sweep("methods", "coral.py").output


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("loss = source_loss +", "loss = -source_loss +", "it learns an easy task"),
        ("* coral_loss", "* coral_loss.item()", "coral.py, line 24"),
        ("* coral_loss", "* coral_loss * __import__('random').random()", "a resumed run"),
        (
            "    def objective",
            "    def build(self): self.idle = self.make_head()\n    def objective",
            "idle.weight",
        ),
        (
            "    def objective",
            "    def classify(self, x): return super().classify(2 * x)\n    def objective",
            "predict alone",
        ),
        ("Search(0.1,", "Search(-1,", "coral_weight has no usable range"),
        ('"coral_loss": coral_loss', '"coral_loss": source[0]', "coral_loss is not a scalar"),
    ],
)
def test_the_contract_names_what_a_method_breaks(old, new, complaint):
    Path("coral.py").write_text(EXAMPLE.replace(old, new))
    with pytest.raises(Breach, match=complaint):
        check_method("coral.py")


def test_a_broken_contract_fails_the_command():
    Path("coral.py").write_text(EXAMPLE.replace("* coral_loss", "* coral_loss.item()"))
    finished = uda_sweep("check", "coral.py")
    assert finished.status == 1
    assert finished.output.count("FAILED") == 1


def test_a_space_searches_the_file_beside_it_with_the_proxy(on_shapes):
    Path("work").mkdir()
    shutil.move("coral.py", "work")
    Path("work/space.yaml").write_text("method: coral.py\nsearch: [own]\nsamples: 4\nset: {proxy: true}")
    finished = uda_sweep("run", "--space", "work/space.yaml", *on_shapes)
    assert finished.status == 0, finished.output
    searched = [row for row in rows() if row["role"] == "search"]
    assert {row["method"] for row in searched} == {"coral"}
    assert len({row["params.coral_weight"] for row in searched}) == 4
    assert "pruned" in {row["status"] for row in searched}
    assert {"train.coral_loss", "train.proxy_loss"} <= set(parquet.read_schema("out/history.parquet").names)


def test_its_settings_are_validated(on_shapes):
    finished = uda_sweep("train", "--method", "coral.py", *on_shapes, "--set", "coral_weight=-1")
    assert finished.status == 2
    assert "coral_weight: should be greater than or equal to 0" in finished.output


def test_a_subclass_takes_its_parents_recipe(on_shapes):
    Path("mine.py").write_text("from uda_core.methods.mdd import MDD\nclass Mine(MDD): pass")
    assert uda_sweep("train", "--method", "mine.py", *on_shapes).status == 0
    assert uda_sweep("train", "--method", "mdd", *on_shapes[:-1], "shipped").status == 0
    assert outcomes(Path("out")) == outcomes(Path("shipped"))


def test_an_edit_that_is_accepted_goes_on_in_the_same_arm_and_both_versions_are_kept(on_shapes):
    train = ("train", "--method", "coral.py", *on_shapes)
    assert uda_sweep(*train).status == 0
    Path("coral.py").write_text(EXAMPLE.replace(".mean()", ".sum()"))
    assert uda_sweep(*train, "--seeds", 2, "--accept-code-change").status == 0
    assert len({row["code"] for row in rows()}) == len(list(Path("out/methods").iterdir())) == 2


def arms_of(folder="out"):
    return {row["arm"]: row for row in open_sweep(folder).arms.to_pylist()}


def test_each_edit_is_a_new_arm_that_is_compared_with_the_last(on_shapes):
    Path("board.yaml").write_text("arms: [{name: DAN, method: dan}]\nseeds: 2")
    command = ("run", "--space", "board.yaml", "--add-method", "coral.py", *on_shapes)
    edits = [EXAMPLE, EXAMPLE.replace(".mean()", ".mean() / 2"), EXAMPLE.replace("default=10", "default=3")]
    commits = {}
    for source in (*edits, edits[2] + "# A comment is no edit.\n"):
        Path("coral.py").write_text(source)
        assert (finished := uda_sweep(*command)).status == 0, finished.output
        runs = Record(Path("out")).runs
        assert all(runs[key].commits == each for key, each in commits.items())
        commits = {key: run.commits for key, run in runs.items()}
    assert list(arms_of()) == ["DAN", "coral", "coral v2", "coral v3"]
    assert Record(Path("out")).plan.references == {
        "DAN": "coral v3",
        "coral v2": "coral",
        "coral v3": "coral v2",
    }
    assert [row["params.coral_weight"] for row in rows() if row["seed"] == 0] == [None, 10, 10, 3]

    assert uda_sweep(*command, "--seeds", 3).status == 0
    assert {row["arm"] for row in rows() if row["seed"] == 2 and row["steps"]} == {"DAN", "coral v3"}
    earlier = next(run.key for run in Record(Path("out")).best_runs(0) if run.key.candidate in (1, 2))
    assert uda_sweep("export", "out", "--run", earlier, "--out", "model").status == 0
    assert Path("model/model.methods/coral.py").read_text() == edits[earlier.candidate - 1]


def test_an_edit_is_refused_in_a_search_of_one_method_and_under_other_flags(on_shapes):
    Path("space.yaml").write_text("method: coral.py\nsearch: [own]\nsamples: 2")
    search, train = (
        ("run", "--space", "space.yaml", *on_shapes),
        ("train", "--method", "coral.py", *on_shapes[:-1], "one"),
    )
    assert uda_sweep(*search).status == uda_sweep(*train).status == 0
    Path("coral.py").write_text(EXAMPLE.replace(".mean()", ".sum()"))
    assert "coral.py has changed" in uda_sweep(*search).output
    assert "holds a different sweep" in uda_sweep(*train, "--set", "lr=0.1").output


@pytest.mark.parametrize(
    ("line", "use"),
    [
        ("import tools.weights", "tools.weights.scale()"),
        ("from tools import weights as w", "w.scale()"),
        ("from tools.weights import *", "scale()"),
        ("from .tools.weights import scale", "scale()"),
    ],
)
def test_imported_files_are_tracked_and_travel(on_shapes, shapes, line, use):
    Path("work/tools").mkdir(parents=True)
    Path("work/coral.py").write_text(
        EXAMPLE.replace("from torch.nn", f"{line}\nfrom torch.nn").replace(
            "* coral_loss", f"* coral_loss * {use}"
        )
    )
    Path("work/tools/weights.py").write_text(
        "import math\n\ndef scale():\n    from . import size\n    return size.SIZE"
    )
    for size in (1, 1000):
        Path("work/tools/size.py").write_text(f"SIZE = {size}\n")
        assert (finished := uda_sweep("train", "--method", "work/coral.py", *on_shapes)).status == 0, (
            finished.output
        )
    first, second = outcomes(Path("out")).values()
    assert first != second
    shutil.rmtree("work")
    assert uda_sweep("export", "out", "--out", "model").status == 0
    assert len(Model("model", trust_code=True).predict(shapes / "light")) == 36


def test_a_fault_in_an_imported_file_is_named_and_installed_packages_win(on_shapes):
    Path("coral.py").write_text(f"import numpy, helper\n{EXAMPLE}")
    Path("numpy.py").write_text("raise SystemExit")
    Path("helper.py").write_text("\n1 / 0")
    assert (
        "helper.py, line 2: ZeroDivisionError"
        in uda_sweep("train", "--method", "coral.py", *on_shapes).output
    )


@pytest.mark.parametrize("optimizer", ["AdamW", "Adagrad", "RMSprop", "NAdam", "Adafactor", "SGD"])
def test_any_optimiser_resumes_exactly(optimizer):
    own = (
        f"    def make_optimizers(self):\n        return [torch.optim.{optimizer}(self.parameters(), 0.01)]\n"
    )
    Path("coral.py").write_text(
        "import torch\n" + EXAMPLE.replace("    def objective", f"{own}    def objective")
    )
    run_check(a_resumed_run_equals_an_unbroken_one, "coral.py", "alone")
    trainer = small_trainer("coral.py", toy_task(), lr=0.5, lr_decay=0)
    trainer.advance(2)
    assert trainer.method.optimizers[0].param_groups[0]["lr"] == pytest.approx(0.01)
    if optimizer == "AdamW":
        check_method("coral.py")


def test_a_default_that_the_class_declares_wins_over_the_recipe(on_shapes):
    Path("coral.py").write_text(
        EXAMPLE.replace("    coral_weight:", "    lr: float = 1e-3\n    coral_weight:")
    )
    assert uda_sweep("train", "--method", "coral.py", *on_shapes).status == 0
    assert (rows()[0]["params.lr"], rows()[0]["params.crop"]) == (1e-3, "jitter")


def test_a_breakpoint_stops_in_the_real_run_alone(on_shapes, monkeypatch):
    stops = []
    monkeypatch.setattr("sys.breakpointhook", stops.append)
    Path("coral.py").write_text(
        EXAMPLE.replace(
            "        features, logits =", "        breakpoint(batch.progress)\n        features, logits ="
        )
    )
    assert uda_sweep("train", "--method", "coral.py", *on_shapes).status == 0
    assert stops == [step / 8 for step in range(8)]


def test_a_record_runs_no_code_and_a_model_only_when_trusted(on_shapes, shapes):
    Path("coral.py").write_text(EXAMPLE + "\nopen('ran', 'w').close()\n")
    assert uda_sweep("train", "--method", "coral.py", *on_shapes).status == 0
    for name in ("coral.py", "ran"):
        Path(name).unlink()
    for command in (
        ("status", "out"),
        ("report", "out"),
        ("select", "out"),
        ("export", "out", "--out", "model"),
    ):
        assert uda_sweep(*command).status == 0
    with pytest.raises(InputError, match="--trust-code"):
        Model("model")
    assert not Path("ran").exists()
    predicted = uda_sweep("predict", "model", shapes / "light", "--trust-code")
    assert predicted.output.count("\n") == 1 + 36
    assert Path("ran").exists()


def test_a_method_joins_a_finished_leaderboard_and_only_it_is_trained(on_shapes):
    arms = "[{name: plain, method: source_only}, {name: DAN, method: dan}]"
    Path("board.yaml").write_text(f"arms: {arms}\nsearch: [lr, own]\nsamples: 2\nseeds: 2\nranked: true")
    command = ("run", "--space", "board.yaml", *on_shapes)
    assert uda_sweep(*command).status == 0
    before = {key: run.commits for key, run in Record(Path("out")).runs.items()}
    finished = uda_sweep(*command, "--add-method", "coral.py")
    assert finished.status == 0, finished.output

    record = Record(Path("out"))
    assert {key: record.runs[key].commits for key in before} == before
    assert {record.candidates[key.candidate].arm for key in record.runs.keys() - before.keys()} == {"coral"}
    assert [list(arm.axes) for arm in record.plan.arms] == [
        ["lr"],
        ["lr", "mmd_weight"],
        ["lr", "coral_weight"],
    ]
    table = Path("out/tables/arms.md").read_text()
    ranked = re.findall(r"^\| (\d)\. (\w+) \| ([\d.]+) ±.*\| ([\d.]+) \| ([\d.]+) \|$", table, re.MULTILINE)
    assert [row[0] for row in ranked] == ["1", "2", "3"]
    assert sorted((float(row[2]) for row in ranked), reverse=True) == [float(row[2]) for row in ranked]
    assert "Differences from coral" in table
    assert "arm list was" in uda_sweep(*command).output


@pytest.mark.parametrize(
    ("name", "source", "complaint"),
    [
        ("mine.py", "x = (", "mine.py, line 1: '(' was never closed"),
        ("mine.py", "\nimport absent", "mine.py, line 2: ModuleNotFoundError"),
        ("mine.py", "raise SystemExit", "mine.py, line 1: SystemExit"),
        ("mine.py", "from uda_core.methods.dan import DAN", "defines none"),
        ("mine.py", EXAMPLE + "class A(Coral): pass\nclass B(Coral): pass", "defines A, B"),
        ("mine.py", EXAMPLE.replace("def objective", "def objectve"), "Coral has no `objective`"),
        ("mine.py", EXAMPLE.replace("default=10, ", ""), "coral_weight needs a default"),
        ("mine.py", EXAMPLE.replace("= CoralSettings", "= dict"), "should be a subclass of Settings"),
        ("mine.py", "#" * (MOST_BYTES + 1), "larger than"),
        ("mine.py", EXAMPLE.replace("coral_weight", "alpha"), "already has a setting alpha"),
        (
            "mine.py",
            EXAMPLE.replace("coral_weight", "reduction"),
            "reduction is the name of a sweep's option",
        ),
        ("mine.py", EXAMPLE.replace("default=10", "default=None"), "should be a number, a string or a bool"),
        ("dann.py", EXAMPLE, "a shipped method is called dann"),
        ("absent.py", None, "there is no file absent.py"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_bad_file_is_named_with_its_cause(name, source, complaint, on_shapes):
    if source:
        Path(name).write_text(source)
    finished = uda_sweep("train", "--method", name, *on_shapes)
    assert finished.status == 2
    assert complaint in finished.output
    assert not Path("out").exists()


def test_two_files_cannot_share_a_name(on_shapes):
    Path("other").mkdir()
    shutil.copy("coral.py", "other")
    Path("space.yaml").write_text("arms: [{name: a, method: coral.py}, {name: b, method: other/coral.py}]")
    assert "would both be the method coral" in uda_sweep("run", "--space", "space.yaml", *on_shapes).output


def test_a_default_outside_its_range_starts_the_search_at_the_nearest_end(on_shapes):
    Path("coral.py").write_text(
        EXAMPLE.replace("    coral_weight:", "    lr: float = 0.001\n    coral_weight:").replace(
            "default=10", "default=500"
        )
    )
    Path("board.yaml").write_text("arms: [{name: DAN, method: dan}]\nsearch: [lr, own]\nsamples: 1\nseeds: 1")
    assert uda_sweep("run", "--space", "board.yaml", "--add-method", "coral.py", *on_shapes).status == 0
    assert {row["params.coral_weight"] for row in rows() if row["arm"] == "coral"} == {100}
    assert (
        "already has the method dan"
        in uda_sweep("run", "--space", "board.yaml", "--add-method", "dan").output
    )
