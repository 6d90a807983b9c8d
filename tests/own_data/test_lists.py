"""Image lists: their punctuation, finding their files, and their class numbers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.images import touch
from uda_core.datasets.dataset import Dataset
from uda_core.datasets.lists import list_entries
from uda_core.datasets.locating import ImageFinder
from uda_core.datasets.readers import Entry
from uda_core.errors import InputError

LISTED = ("a.jpg", "with space 7.JPEG", "x,é.png", "cat/same.jpg", "dog/same.jpg", "bobcat/same.jpg")
ANIMALS = ("cat", "dog", "emu")


@pytest.fixture(scope="module")
def read_list(tmp_path_factory):
    folder = touch(tmp_path_factory.mktemp("listed"), *LISTED)

    def read(content):
        (folder / "list.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
        return list_entries(folder / "list.txt", ImageFinder(folder))

    return read


@given(
    rows=st.lists(st.tuples(st.sampled_from(LISTED), st.integers(0, 99)), min_size=1, max_size=5),
    path=st.sampled_from(["{}", "./{}", "/home/some one/data/{}", '"c/{}"', "  ../{}"]),
    slash=st.sampled_from("/\\"),
    separator=st.sampled_from([" ", "\t", ",", ", ", ";", "   0"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r", " \n\n"]),
    start=st.sampled_from(["", "\ufeff", "\n", "path label\n", "# my list\n"]),
)
def test_lists_are_read_whatever_their_punctuation(read_list, rows, path, slash, separator, line_end, start):
    lines = [f"{path.format(name).replace('/', slash)}{separator}{label}" for name, label in rows]
    assert read_list(start + line_end.join(lines)) == [Entry(name, str(label)) for name, label in rows]


@given(st.binary(max_size=30) | st.lists(st.sampled_from([*LISTED, *' \n,"/1-\0'])).map("".join))
def test_any_list_is_read_or_refused_in_one_line(read_list, content):
    try:
        entries = read_list(content)
    except InputError as refusal:
        assert len(str(refusal).splitlines()) == 1
    else:
        assert entries
        assert all(entry.name in LISTED for entry in entries)


def test_labels_may_be_names_or_missing(read_list):
    entries = read_list("a.jpg tabby cat\nwith space 7.JPEG\ncat/same.jpg -1\ndog/same.jpg,3.0")
    assert [entry.label for entry in entries] == ["tabby cat", None, None, "3"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "lists no images"),
        ("a.jpg 0\n\nb.heic 1", "line 3: expected an image's path"),
        ("b.heic 1\na.jpg 0", "line 1: expected an image's path"),
        ("a.jpg 0 1", "line 1: expected one class"),
        ("b.jpg 0\na.jpg 0\nc.jpg 0", r"2 of 3 paths .*'b.jpg' \(line 1\), 'c.jpg' \(line 3\)"),
        ("same.jpg 0", "name no single image"),
        ("emu/same.jpg 0", "name no single image"),
        ("cat/a.jpg 0\ndog/a.jpg 1", "lines 1 and 2: two paths lead to the one file a.jpg"),
        ("a.jpg 0".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(read_list, content, message):
    with pytest.raises(InputError, match=message):
        read_list(content)


def write_list(root, name, line, on_disk, numbers=(0, 1, 2)):
    """Three images of each animal; `line` and `on_disk` are templates."""
    images = [
        {"animal": animal, "number": number, "copy": copy}
        for animal, number in zip(ANIMALS, numbers, strict=True)
        for copy in range(3)
    ]
    touch(root, *(on_disk.format(**image) for image in images))
    (root / name).parent.mkdir(exist_ok=True)
    (root / name).write_text("\n".join(line.format(**image) for image in images))


def labelled_rows(index):
    return list(zip(index.table["name"].to_pylist(), index.labels, strict=True))


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("{}.txt", "{}/images/{{animal}}/{{copy}}.jpg {{number}}"),
        ("{}_list.txt", "/data/someone/{}/images/{{animal}}/{{copy}}.jpg {{number}}"),
        ("{}_31.txt", "C:\\data\\{}\\{{animal}}\\{{copy}}.jpg {{number}}"),
        ("list/{}List.txt", "{{animal}}/{{copy}}.jpg {{number}}"),
        ("image_list/{}.txt", "{}/images/{{animal}}/{{copy}}.jpg"),
    ],
)
def test_lists_find_their_own_domains_images_and_are_reconciled_by_folder(tmp_path, name, line):
    for domain, numbers in {"Real World": (0, 1, 2), "art": (3, 1, 2)}.items():
        spelt, on_disk = domain.replace(" ", "_"), domain + "/images/{animal}/{copy}.jpg"
        write_list(tmp_path, name.format(spelt), line.format(spelt), on_disk, numbers)
    tasks = Dataset(str(tmp_path)).tasks()
    assert [task.name for task in tasks] == ["Real World->art", "art->Real World"]
    for task in tasks:
        rows = labelled_rows(task.target)
        assert len(rows) == 9
        assert all(name.startswith(f"{task.target_domain.name}/images/{label}/") for name, label in rows)


def test_a_missing_image_is_not_replaced_by_its_namesake_in_another_domain(tmp_path):
    for domain in "ab":
        write_list(tmp_path, f"{domain}.txt", "{animal}/{copy}.jpg {number}", domain + "/{animal}/{copy}.jpg")
    (tmp_path / "b/cat/0.jpg").unlink()
    with pytest.raises(InputError, match=r"1 of 9 paths .*'cat/0\.jpg'"):
        Dataset(str(tmp_path)).tasks()


def test_a_wrong_label_in_a_list_does_not_hide_its_numbering(tmp_path):
    for domain, numbers in {"a": (0, 1, 2), "b": (1, 2, 0)}.items():
        path = domain + "/{animal}/{copy}.jpg"
        write_list(tmp_path, f"{domain}.txt", path + " {number}", path, numbers)
    (tmp_path / "b.txt").write_text((tmp_path / "b.txt").read_text().replace("cat/0.jpg 1", "cat/0.jpg 2"))
    rows = labelled_rows(Dataset(str(tmp_path)).tasks("a:b")[0].target)
    assert [row for row in rows if row[1] not in row[0]] == [("b/cat/0.jpg", "dog")]


def test_a_list_without_class_folders_goes_by_the_other_lists_numbers(tmp_path):
    write_list(
        tmp_path, "a.txt", "photos/{animal}/{copy}.jpg {number}", "photos/{animal}/{copy}.jpg", (2, 0, 1)
    )
    write_list(tmp_path, "b.txt", "{animal}{copy}.jpg {number}", "scans/{animal}{copy}.jpg", (2, 0, 1))
    there, back = Dataset(str(tmp_path)).tasks()
    assert all(label in name for name, label in labelled_rows(there.target))
    numbers = {name.split("/")[1]: label for name, label in labelled_rows(back.target)}
    assert numbers == {"cat": "2", "dog": "0", "emu": "1"}


def test_numbers_from_0_against_numbers_from_1_are_refused(tmp_path):
    for domain, numbers in {"a": (0, 1, 2), "b": (1, 2, 3)}.items():
        path = domain + "/{animal}{copy}.jpg"
        write_list(tmp_path, f"{domain}.txt", path + " {number}", path, numbers)
    with pytest.raises(InputError, match="a numbers its classes from 0 and b from 1"):
        Dataset(str(tmp_path)).tasks()
