"""A user's own folders, image lists, and tasks as they are written on the command line."""

import shutil
import string
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.images import write_classes, write_domains
from tests.support.layouts import write_benchmark
from uda_core.data.dataset import Dataset
from uda_core.data.folders import folder_entries, list_entries
from uda_core.data.sources import Entry
from uda_core.errors import InputError

LISTED = ("a.jpg", "with space 7.JPEG", "x,y.png", "cat/same.jpg", "dog/same.jpg", "bobcat/same.jpg")
SPELLINGS = {
    "art": ("art", "Ar", "ART"),
    "clipart": ("clipart", "cl", "Clip Art"),
    "real_world": ("real_world", "Real World", "RealWorld", "Rw", "real"),
}


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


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


def test_a_broken_link_is_named(tmp_path):
    write_domains(tmp_path, ["dark", "light"], per_class=1)
    (tmp_path / "light/bar/gone.jpg").symlink_to(tmp_path / "nowhere.jpg")
    with pytest.raises(InputError, match=r"gone\.jpg"):
        Dataset(str(tmp_path)).tasks()


def test_default_tasks_are_all_pairs_with_a_labelled_source(tmp_path):
    touch(write_domains(tmp_path, ["a", "b"], per_class=1), "c/1.jpg")
    dataset = Dataset(str(tmp_path))
    assert [task.name for task in dataset.tasks()] == ["a->b", "a->c", "b->a", "b->c"]
    assert dataset.differences == []


def test_row_order_does_not_follow_the_class_folders(shapes):
    labels = Dataset(str(shapes)).tasks("dark:light")[0].target.labels
    assert set(labels[:12]) == set(labels[-12:]) == {"bar", "block", "cross"}


def test_target_classes_that_the_source_lacks_are_reported(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(
        "uda_core.data.dataset.log.warning", lambda text, *values: warnings.append(text % values)
    )
    write_classes(tmp_path / "a", "a", ("cat", "dog"), per_class=1)
    shutil.copytree(tmp_path / "a/cat", tmp_path / "b/Cat")
    Dataset(str(tmp_path)).tasks("a:b")
    assert warnings == ["a lacks 1 of b's classes, such as 'Cat'; accuracy counts their rows as wrong"]


@pytest.mark.parametrize(
    ("files", "written", "message"),
    [
        (["a/x/1.jpg"], None, "at least two domains"),
        (["a/1.jpg", "b/1.jpg"], None, "none can be the source"),
        (["a/x/1.jpg", "b/1.jpg"], "a:b", "a needs at least two classes"),
        (["a/x/1.jpg", "a/y/1.jpg", "a/2.jpg", "b/1.jpg"], "a:b", "without a class, such as 2.jpg"),
        (["a/x/1.jpg", "a/y/1.jpg", "b/notes.txt"], "a:b", "b holds no images"),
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
def read_list(tmp_path_factory):
    folder = touch(tmp_path_factory.mktemp("listed"), *LISTED)

    def read(content):
        (folder / "list.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
        return list_entries(folder / "list.txt", folder)

    return read


@given(
    rows=st.lists(st.tuples(st.sampled_from(LISTED), st.integers(0, 99)), min_size=1, max_size=5),
    path=st.sampled_from(["{}", "./{}", "/home/some one/data/{}", '"c/{}"', "  ../{}"]),
    slash=st.sampled_from("/\\"),
    separator=st.sampled_from([" ", "\t", ",", ", ", ";", "   0"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r", " \n\n"]),
    start=st.sampled_from(["", "\ufeff", "\n"]),
)
def test_lists_are_read_whatever_their_punctuation(read_list, rows, path, slash, separator, line_end, start):
    lines = [f"{path.format(name).replace('/', slash)}{separator}{label}" for name, label in rows]
    assert read_list(start + line_end.join(lines)) == [Entry(name, str(label)) for name, label in rows]


@given(st.binary(max_size=30) | st.lists(st.sampled_from([*LISTED, *' \n,"/1-'])).map("".join))
def test_any_list_is_read_or_refused_in_one_line(read_list, content):
    try:
        entries = read_list(content)
    except InputError as refusal:
        assert len(str(refusal).splitlines()) == 1
    else:
        assert entries
        assert all(entry.name in LISTED and entry.label.isdigit() for entry in entries)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "is empty"),
        ("a.jpg 0\n\na.jpg", "line 3: expected a path and a class number"),
        ("a.jpg -1", "line 1: expected a path and a class number"),
        ("b.jpg 0", "line 1: 'b.jpg' names no single image"),
        ("same.jpg 0", "names no single image"),
        ("a.jpg 0".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(read_list, content, message):
    with pytest.raises(InputError, match=message):
        read_list(content)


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
