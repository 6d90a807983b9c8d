"""Files of labels, as people fill them in and spreadsheets save them."""

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uda_core.datasets.label_files import append_rows, distinct_names, given_labels, read_labels
from uda_core.errors import InputError

NAMES, CLASSES = ["007", "a/é 1.jpg", "=sum", "x,y"], ["Big Cat", "3", "None"]
CLEAN = 'name,label\n007,Big Cat\na/é 1.jpg,3\n=sum,None\n"x,y",\n'


def read(tmp_path, content):
    (tmp_path / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return given_labels(tmp_path / "labels.csv", NAMES, CLASSES)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        "sep=;\nName;Label;notes\n7;big_cat;sure\na\\é 1.jpg;3,0;\n'=sum;None;\nx,y;?;blurred\n;;\n",
        "label\tname\n BIG CAT \t007\n\n3.0\ta/e\u0301 1.jpg\nNone\t=sum\nn/a\tx,y",
        CLEAN.replace('"x,y",', '"x,y"') + "007,big cat\n007,\n",
    ],
)
def test_a_file_means_the_same_however_it_is_saved(tmp_path, content):
    assert read(tmp_path, content) == {0: 0, 1: 1, 2: 2}


def test_a_workbook_is_read(tmp_path):
    pandas.DataFrame({"name": [7, "x,y"], "label": [3, None]}).to_excel(tmp_path / "a.xlsx", index=False)
    assert read_labels(tmp_path / "a.xlsx", NAMES, CLASSES) == {0: 1, 3: None}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,label\n007,\n", "no labels yet"),
        ("007,3\n", "should start with the columns"),
        ("name,label\n\n007,Bog Cat\n", "line 3: unknown class 'Bog Cat'; did you mean 'Big Cat'"),
        ("name,label\n008,3\n", "line 2: unknown row '008'"),
        ("name,label\n007,3\n7,None\n", "line 3: '7' is given two different classes"),
        ("name,label\n007,3,None\n", "more cells than columns"),
        ('name,label,note\n007,3,"unsure\n=sum,3,\n', "a quote is wrong"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_added_rows_leave_what_the_file_has(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("notes;name;label\nmine;007;3")
    append_rows(path, ["=sum"])
    assert path.read_text() == "notes;name;label\nmine;007;3\n;'=sum;\n"


@given(st.lists(st.text("aA1,;'\"=-# é", min_size=1, max_size=4).map(str.strip).filter(bool), min_size=1))
def test_every_listed_row_is_found_again(tmp_path_factory, written):
    names, path = distinct_names(written, range(len(written))), tmp_path_factory.mktemp("labels") / "a.csv"
    append_rows(path, names)
    assert list(read_labels(path, names, CLASSES)) == list(range(len(names)))
