"""Splits, several sources, and names that are awkward to write."""

import numpy as np
import pytest

from sweeps.record.store import Record
from tests.support.commands import uda_sweep
from tests.support.images import CLASSES, write_classes, write_domains
from tests.support.runs import prepared_task
from tests.support.tables import LABELS, features, named_columns, write_table
from uda_core.contract.toy import CPU
from uda_core.datasets.dataset import Dataset
from uda_core.datasets.task import describe_domains
from uda_core.errors import InputError
from uda_core.inputs.prepared import TaskData
from uda_core.settings import Settings


@pytest.mark.parametrize(
    "places",
    [
        ("{}/crossval", "{}/train"),
        ("{}/images/train", "{}/images/eval"),
        ("{}/fold1", "{}/fold2"),
        ("train/{}", "test/{}"),
    ],
)
def test_splits_are_merged_wherever_they_lie(tmp_path, places):
    for folder in (place.format(domain) for place in places for domain in "st"):
        write_classes(tmp_path / folder, folder, per_class=2)
    tasks = Dataset(str(tmp_path)).tasks()
    assert [(task.name, task.source.classes, len(task.source)) for task in tasks] == [
        (name, [*CLASSES], 12) for name in ("s->t", "t->s")
    ]


def test_a_split_that_repeats_the_others_adds_no_image(tmp_path):
    for folder, seed in {"s/train": "one", "s/test": "two", "s/full": "one", "t": "t"}.items():
        write_classes(tmp_path / folder, seed, per_class=2)
    (task,) = Dataset(str(tmp_path)).tasks("s:t")
    assert len(task.source) == len(set(task.source.ids)) == 12
    assert "merged from full, test, train, less 6 repeated images" in describe_domains([task])["s"]


def test_folders_below_the_classes_are_no_classes_unless_nothing_tells(tmp_path):
    for domain, inner in {"s": ("day1", "day2"), "t": ("train", "test"), "u": ("front", "side")}.items():
        for name in ("cat", "dog"):
            write_classes(tmp_path / domain / name, domain + name, classes=inner, per_class=1)
    (task,) = Dataset(str(tmp_path)).tasks("s:t")
    assert task.source.classes == task.target.classes == ["cat", "dog"]
    with pytest.raises(InputError, match="could be cat, dog or front, side"):
        Dataset(str(tmp_path)).tasks("u:t")


def test_a_class_called_train_makes_no_split_and_videos_make_no_domain(tmp_path):
    for place in ("train/cat", "train/dog", "test/cat", "test/dog"):
        write_classes(
            tmp_path / "videos" / place,
            place,
            classes=[place.replace("/", " ") + n for n in "12"],
            per_class=1,
        )
    assert Dataset(str(tmp_path / "videos")).tasks("train:test")[0].source.classes == ["cat", "dog"]
    for place in (f"{domain}/{name}" for domain in "st" for name in ("bus", "car", "train")):
        write_classes(tmp_path / "vehicles" / place, place, classes=["day", "night"], per_class=1)
    with pytest.raises(InputError, match="could be bus, car, train or day, night"):
        Dataset(str(tmp_path / "vehicles")).tasks()


def test_files_of_other_kinds_are_counted(tmp_path):
    write_domains(tmp_path, ["s", "t"], per_class=1)
    (tmp_path / "t/bar/1.HEIC").touch()
    assert (
        "left out 1 file of other kinds: 'bar/1.HEIC'"
        in describe_domains(Dataset(str(tmp_path)).tasks())["t"]
    )


def test_a_domains_test_split_measures_it_and_is_not_trained_on(tmp_path):
    for name in ("s_train", "s_test", "t_train", "t_test"):
        write_table(tmp_path / f"{name}.csv", named_columns(name))
    tasks = Dataset(str(tmp_path)).tasks()
    assert [task.name for task in tasks] == ["s->t", "t->s"]
    assert [index.reader.title for index in tasks[0].indexes] == ["s_train", "t_train", "t_test"]
    assert Dataset(str(tmp_path)).tasks("s_train:t_test")[0].target.reader.title == "t_test"


def test_several_sources_are_one_with_each_scaled_by_itself(tmp_path):
    write_table(tmp_path / "a.csv", named_columns("a", np.array(["ant", "bee", "cow"])[LABELS]))
    shifted = {name: 3 * cells + 500 for name, cells in reversed(named_columns("b", None).items())}
    write_table(tmp_path / "b.csv", shifted | {"label": np.array(["Ant", "Bee", "emu"])[LABELS]})
    write_table(tmp_path / "c.csv", named_columns("c", None))
    (task,) = Dataset(str(tmp_path)).tasks("a+b:c")
    assert (task.name, task.source.classes) == ("a+b->c", ["ant", "bee", "cow", "emu"])
    data = TaskData(prepared_task(task), Settings(column_scaling="domain"), holdout=False, device=CPU)
    expected = {name: (rows - rows.mean(0)) / rows.std(0) for name in "ab" for rows in [features(name)]}
    places = [name.split("/") for name in task.source.table["name"].to_pylist()]
    np.testing.assert_allclose(
        data.source.first(72), [expected[name][int(row) - 1] for name, row in places], atol=1e-3
    )
    assert [task.source.classes[at] for at in data.labels] == task.source.labels


def test_several_sources_of_images_give_one_model(tmp_path):
    write_domains(tmp_path / "data", ["a", "b", "c"], per_class=3)
    flags = ("--dataset", tmp_path / "data", "--tasks", "a+b:c", "--backbone", "lenet", "--steps", 2)
    assert uda_sweep("train", "--method", "dan", *flags, "--out", tmp_path / "out").status == 0
    assert uda_sweep("export", tmp_path / "out", "--tasks", "a+b:c").status == 0
    assert [path.name for path in tmp_path.glob("out/models/*")] == ["a_b-c"]


def test_any_domain_can_be_named_and_each_task_gets_a_folder(tmp_path):
    names = ("CD4+ CD8", "CD4 CD8", "Paris, 12:30", "x" * 200)
    for name in (*names, "y" * 200):
        write_table(tmp_path / "data" / f"{name}.csv", named_columns(name[:9]))
    tasks = ",".join(f"{name}:{'y' * 200}" for name in names)
    flags = ("--dataset", tmp_path / "data", "--tasks", tasks, "--steps", 2, "--out", tmp_path / "out")
    assert uda_sweep("train", "--method", "dan", *flags).status == 0
    assert [task.name.partition("->")[0] for task in Record(tmp_path / "out").plan.tasks] == list(names)
    assert uda_sweep("export", tmp_path / "out", "--tasks", tasks).status == 0
    assert len(list(tmp_path.glob("out/models/*/model.json"))) == 4


def test_a_record_and_its_report_hold_no_absolute_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        write_table(tmp_path / f"data/{name}.csv", named_columns(name))
    (tmp_path / "mine.py").write_text(
        "from uda_core.methods.dan import DAN\nclass Mine(DAN):\n"
        "    def objective(self, batch):\n        return super().objective(self.settings.lr < 1 and batch)"
    )
    (tmp_path / "space.yaml").write_text("method: mine.py\nsearch: {lr: [0.02, 2]}\nrungs: []")
    flags = (f"--dataset={tmp_path / 'data'}", "--tasks", "a:b", "--steps", 2, "--out", tmp_path / "out")
    uda_sweep("run", "--space", tmp_path / "space.yaml", *flags, page=True)
    (failed,) = Record(tmp_path / "out").failed_runs()
    assert 'File "/' not in failed.failure
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert [path.name for path in files if str(tmp_path).encode() in path.read_bytes()] == []
