"""A user's own folders, and tasks as they are written on the command line."""

import string
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.commands import uda_sweep
from tests.support.images import touch, write_domains
from tests.support.layouts import write_benchmark
from uda_core.datasets.dataset import Dataset
from uda_core.datasets.folders import folder_reader
from uda_core.datasets.readers import Entry
from uda_core.errors import InputError

SPELLINGS = {
    "art": ("art", "Ar", "ART"),
    "clipart": ("clipart", "cl", "Clip Art"),
    "real_world": ("real_world", "Real World", "RealWorld", "Rw", "real"),
}


def folder_entries(folder):
    return folder_reader(folder).entries()


def test_images_are_labelled_by_their_top_folder_and_strays_are_skipped(tmp_path):
    touch(tmp_path, "cat/1.jpg", "cat/kittens/2.PNG", "loose.jpg")
    touch(tmp_path, "cat/._1.jpg", "cat/Thumbs.db", ".git/3.jpg", "__MACOSX/cat/1.jpg", "image_list.txt")
    expected = {Entry("cat/1.jpg", "cat"), Entry("cat/kittens/2.PNG", "cat"), Entry("loose.jpg", None)}
    assert set(folder_entries(tmp_path)) == expected


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["images/cat/1.jpg", "images/dog/1.jpg"], ["cat", "dog"]),
        (["images/1.jpg"], [None]),
        (["images/1.jpg", "text/1.jpg"], ["images", "text"]),
        ([unicodedata.normalize("NFD", "café/1.jpg")], ["café"]),
    ],
)
def test_class_names(tmp_path, names, labels):
    assert [entry.label for entry in folder_entries(touch(tmp_path, *names))] == labels


def test_linked_class_folders_are_followed(tmp_path):
    touch(tmp_path, "elsewhere/1.jpg", "domain/dog/1.jpg")
    (tmp_path / "domain/cat").symlink_to(tmp_path / "elsewhere")
    assert [entry.label for entry in folder_entries(tmp_path / "domain")] == ["cat", "dog"]


def test_a_link_back_to_a_parent_is_not_followed(tmp_path):
    touch(tmp_path, "cat/1.jpg")
    (tmp_path / "cat/up").symlink_to(tmp_path)
    assert folder_entries(tmp_path) == [Entry("cat/1.jpg", "cat")]


def test_default_tasks_are_all_pairs_with_a_labelled_source(tmp_path):
    touch(write_domains(tmp_path, ["a", "b"], per_class=1), "c/1.jpg")
    dataset = Dataset(str(tmp_path))
    assert [task.name for task in dataset.tasks()] == ["a->b", "a->c", "b->a", "b->c"]
    assert dataset.differences == []


def test_row_order_does_not_follow_the_class_folders(shapes):
    labels = Dataset(str(shapes)).tasks("dark:light")[0].target.labels
    assert set(labels[:12]) == set(labels[-12:]) == {"bar", "block", "cross"}


def test_classes_are_matched_by_name_and_those_that_the_source_lacks_are_reported(tmp_path):
    touch(tmp_path, "a/big cat/1.jpg", "a/dog/1.jpg", "a/emu/1.jpg", "b/Big_Cat/1.jpg", "b/fox/1.jpg")
    assert Dataset(str(tmp_path)).tasks("a:b")[0].target.classes == ["big cat", "fox"]
    shown = uda_sweep("data", "--dataset", tmp_path, "--tasks", "a:b", "--backbone", "lenet", "--dry-run")
    assert "a lacks 1 of b's classes, such as 'fox'; accuracy counts their rows as wrong" in shown.output
    assert "a->b: absent from the target: dog, emu" in shown.output


def test_a_target_whose_folders_are_no_classes_is_unlabelled(tmp_path):
    touch(tmp_path, "a/cat/1.jpg", "a/dog/1.jpg", "b/unsorted/1.jpg")
    (task,) = Dataset(str(tmp_path)).tasks()
    assert (task.name, task.target.labels) == ("a->b", [None])


def test_sweeps_empty_folders_and_notes_beside_the_domains_are_none(tmp_path):
    touch(tmp_path, "images/a/cat/1.jpg", "images/a/dog/1.jpg", "images/b/1.jpg", "images/docs/a.pdf")
    touch(tmp_path, "runs/first/sweep.json", "runs/first/figures/score.png", "README.txt", "predictions.csv")
    assert [task.name for task in Dataset(str(tmp_path)).tasks()] == ["a->b"]


def test_too_many_classes_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("uda_core.datasets.dataset.MOST_CLASSES", 2)
    with pytest.raises(InputError, match="at most 2 classes, not 3"):
        Dataset(str(touch(tmp_path, "a/x/1.jpg", "a/y/1.jpg", "a/z/1.jpg", "b/1.jpg"))).tasks()


@pytest.mark.parametrize(
    ("files", "written", "message"),
    [
        (["a/x/1.jpg"], None, "at least two domains"),
        (["a/x/caf\udce9.jpg", "b/1.jpg"], None, "names that are not UTF-8"),
        (["a/1.jpg", "b/1.jpg"], None, "none can be the source"),
        (["a/x/1.jpg", "b/1.jpg"], "a:b", "a needs at least two classes"),
        (["a/x/1.jpg", "a/y/1.jpg", "a/2.jpg", "b/1.jpg"], "a:b", "without a class, such as 2.jpg"),
        (["a/x/1.jpg", "a/y/1.jpg", "b/notes.txt"], "a:b", "two domains.*it has images for a$"),
    ],
)
def test_an_unusable_folder_is_refused_with_its_cause(tmp_path, files, written, message):
    with pytest.raises(InputError, match=message):
        Dataset(str(touch(tmp_path, *files))).tasks(written)


@pytest.mark.parametrize(
    ("name", "message"), [("ofice31", "did you mean 'office31'"), ("no/such", "no folder")]
)
def test_an_unknown_dataset_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        Dataset(name)


@pytest.fixture(scope="module")
def officehome(tmp_path_factory):
    return Dataset("officehome", write_benchmark(tmp_path_factory.mktemp("root"), "officehome", per_class=1))


@given(
    pairs=st.lists(st.permutations(list(SPELLINGS)), min_size=1, max_size=4),
    arrow=st.sampled_from([":", "->", "→", " : ", " -> "]),
    comma=st.sampled_from([",", ", ", ",,"]),
    data=st.data(),
)
def test_tasks_are_read_in_order_without_repeats_in_any_spelling(officehome, pairs, arrow, comma, data):
    written = [arrow.join(data.draw(st.sampled_from(SPELLINGS[name])) for name in pair[:2]) for pair in pairs]
    expected = list(dict.fromkeys("->".join(pair[:2]) for pair in pairs))
    assert [task.name for task in officehome.tasks(comma.join(written))] == expected


@given(st.lists(st.sampled_from(["art:cl", "Pr", "->", *":, \n"]) | st.text(string.printable)).map("".join))
def test_any_tasks_are_read_or_refused_in_one_line(officehome, written):
    try:
        tasks = officehome.tasks(written)
    except InputError as refusal:
        assert len(str(refusal).splitlines()) == 1
    else:
        assert tasks
        assert all(task.source_domain != task.target_domain for task in tasks)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("art", "should be written SOURCE:TARGET"),
        ("art:clipart:product", "should be written SOURCE:TARGET"),
        ("art:Ar", "two different domains"),
        ("art:prodcut", "did you mean 'product'"),
        ("art:", "choose from art, clipart, product, real_world"),
        (" , ", "names no task"),
    ],
)
def test_a_bad_task_is_refused_with_its_cause(officehome, written, message):
    with pytest.raises(InputError, match=message):
        officehome.tasks(written)
