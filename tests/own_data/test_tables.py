"""Feature tables: every way of saving one gives the same rows, or a message that names the cause."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.commands import uda_sweep
from tests.support.runs import prepared_task
from tests.support.tables import LABELS, NAMES, csv_lines, features, named_columns, write_table
from uda_core.contract.toy import CPU
from uda_core.datasets.dataset import Dataset
from uda_core.datasets.tables.format import ColumnChoices
from uda_core.datasets.tables.reader import read_rows
from uda_core.errors import InputError
from uda_core.inputs.prepared import TaskData
from uda_core.settings import Settings

ROWS, CLEAN = features("a"), named_columns("a")
PATHS = [f"/data/{row}.jpg" for row in range(36)]
WORDS = np.array(["ant", "bee", "cow"])[LABELS]


def read(path):
    return read_rows(path, ColumnChoices())


def assert_clean(table, labels=LABELS):
    np.testing.assert_array_equal(table.values, ROWS.astype(np.float32))
    assert [entry.label for entry in table.entries()] == list(map(str, labels))


@pytest.fixture(scope="module")
def read_csv(tmp_path_factory):
    path = tmp_path_factory.mktemp("csv") / "a.csv"

    def read_content(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path)

    return read_content


@given(
    marks=st.sampled_from(
        [(",", "."), (", ", "."), ("\t", "."), (";", "."), (" ", "."), (";", ","), ("\t", ",")]
    ),
    header=st.booleans(),
    ids=st.sampled_from([{}, {"": range(36)}, {"sample": PATHS}, {"ID": range(100, 172, 2)}]),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\n\n", "{0}\n", "\n{0}{0}{0}\n"]),
    start=st.sampled_from(["", "\ufeff", "\n", "Measurements\n\n", "# made by me, today\n"]),
    labels=st.sampled_from([LABELS, LABELS + 1, WORDS]),
)
def test_csv_is_read_however_it_was_saved(read_csv, marks, header, ids, line_end, start, labels):
    separator, point = marks
    columns = {f'"{name}"': cells for name, cells in (ids | named_columns("a", labels)).items()}
    lines = csv_lines(columns, separator, header)
    text = "".join(line.replace(".", point) + line_end.format(separator) for line in lines)
    assert_clean(read_csv(start + text), labels)


@given(st.binary(max_size=30) | st.lists(st.sampled_from([*'\n\n,,;"12.x \0', "label", "id"])).map("".join))
def test_any_csv_is_read_or_refused_in_one_line(read_csv, content):
    try:
        table = read_csv(content)
        assert table.values.shape == (len(table.entries()), table.columns.width)
    except InputError as refusal:
        assert len(str(refusal).splitlines()) == 1


@pytest.mark.parametrize(
    ("file", "columns"),
    [
        ("a.parquet", CLEAN | {"__index_level_0__": np.arange(36) ** 2}),
        ("a.parquet", {"path": PATHS, "label": LABELS.astype(str), "features": ROWS}),
        ("a.csv", {"Class": LABELS * 1.0} | named_columns("a", None) | {"patientId": np.arange(36) // 2}),
        (
            "a.csv",
            {"serial": np.arange(36)[::-1]} | CLEAN | {"label_id": LABELS + 5, "split": ["train"] * 36},
        ),
        ("a.csv", dict(enumerate([*ROWS.T])) | {"target": LABELS}),
        ("a.csv", {"": range(36)} | dict(enumerate([*ROWS.T, LABELS * 1.0]))),
        ("a.csv", {"# label": LABELS} | named_columns("a", None)),
        ("a.npz", {"X": ROWS, "y": LABELS, "paths": PATHS}),
        ("a.npz", {"arr_0": ROWS, "arr_1": LABELS}),
        ("a.npz", {"codes": ROWS[..., None, None], "labels": np.eye(3)[LABELS]}),
        ("a.mat", {"fts": ROWS, "labels": LABELS[:, None]}),
        ("a.mat", {"feas": ROWS, "label": LABELS.astype(str).astype(object)}),
    ],
)
def test_ids_and_labels_never_become_features(tmp_path, file, columns):
    assert_clean(read(write_table(tmp_path / file, columns)))


def test_a_last_column_of_repeated_words_is_the_label(tmp_path):
    table = write_table(tmp_path / "a.csv", named_columns("a", None) | {"species": WORDS})
    assert_clean(read(table), WORDS)


def test_a_comma_that_may_mark_thousands_is_refused(read_csv):
    with pytest.raises(InputError, match="column 'cost' holds '1,234' in row 2"):
        assert read_csv("cost\tlabel\n950\t0\n1,234\t1").values


def test_whole_coordinates_are_no_labels(read_csv):
    table = read_csv("x,y\n1,0\n5,1\n7,1")
    assert (table.columns.names, table.roles.label) == (("x", "y"), None)


def test_classes_that_look_alike_are_pointed_out(tmp_path):
    write_table(tmp_path / "a.csv", named_columns("a", ["Ant", *WORDS[1:]]))
    write_table(tmp_path / "b.csv", named_columns("b", None))
    assert "a has both 'Ant' and 'ant'" in uda_sweep("data", "--dataset", tmp_path).output


def prepared(folder):
    (task,) = Dataset(str(folder)).tasks("a:b")
    data = TaskData(prepared_task(task), Settings(column_scaling="source"), holdout=False, device=CPU)
    return task, data.source.first(36), data.target.first(36)


@pytest.mark.parametrize(
    ("file", "columns", "options"),
    [
        ("b.csv", dict(reversed(named_columns("b").items())) | {"extra": np.ones(36)}, {}),
        ("b.csv", {name.upper(): cells for name, cells in named_columns("b", None).items()}, {}),
        ("b.csv", named_columns("b"), {"header": False}),
        ("b.csv", {"id": PATHS} | named_columns("b", None), {"header": False}),
        ("b.npz", {"features": features("b")}, {}),
    ],
)
def test_a_target_is_matched_to_the_sources_columns_and_standardised_by_them(
    tmp_path, file, columns, options
):
    write_table(tmp_path / "a.csv", CLEAN)
    write_table(tmp_path / file, columns, **options)
    task, source, target = prepared(tmp_path)
    assert task.columns.names == NAMES
    for index, rows, written in ((task.source, source, ROWS), (task.target, target, features("b"))):
        expected = (written - ROWS.mean(0)) / ROWS.std(0)
        np.testing.assert_allclose(rows, expected[index.positions], atol=1e-4)


def test_a_constant_column_is_only_centred(tmp_path):
    write_table(tmp_path / "a.csv", {"dose": [0.1] * 36} | CLEAN)
    write_table(tmp_path / "b.csv", {"dose": [0.6] * 36} | CLEAN)
    np.testing.assert_allclose(prepared(tmp_path)[2][:, 0], 0.5, atol=1e-6)


def test_a_last_feature_of_whole_numbers_is_no_label_beside_a_wider_table(tmp_path):
    rooms = {"rooms": np.arange(36) % 4}
    write_table(tmp_path / "a.csv", named_columns("a", None) | rooms | {"label": LABELS}, header=False)
    write_table(tmp_path / "b.csv", named_columns("b", None) | rooms, header=False)
    (task,) = Dataset(str(tmp_path)).tasks()
    assert (task.name, task.columns.width, task.target.classes) == ("a->b", 5, [])


def test_classes_counted_from_one_keep_their_order(tmp_path):
    for domain in "ab":
        write_table(tmp_path / f"{domain}.csv", named_columns(domain, np.arange(36) % 12 + 1))
    assert prepared(tmp_path)[0].source.classes == list(map(str, range(1, 13)))


def with_cell(name, cell):
    return CLEAN | {name: [*CLEAN[name][:4], cell, *CLEAN[name][5:]]}


@pytest.mark.parametrize(
    ("source", "target", "header", "message"),
    [
        (CLEAN, with_cell("height", "1.8 m"), True, "column 'height' holds '1.8 m' in row 5"),
        (CLEAN, {name: [*CLEAN[name], "NA"] for name in CLEAN}, True, "row 37 has no value in any feature"),
        (with_cell("height", "tall"), CLEAN, False, "column '1' holds 'tall' in row 5"),
        (with_cell("age", "inf"), CLEAN, True, "column 'age' holds 'inf'"),
        (CLEAN | {"cost": [f"${row % 2}" for row in range(36)]}, CLEAN, True, "column 'cost' holds '.0'"),
        (with_cell("age", "1,5"), CLEAN, True, "has 6 cells, not 5"),
        (CLEAN, {"id": [*PATHS[1:], "Total"]} | CLEAN, True, "ends in a row called 'Total'"),
        (with_cell("label", ""), CLEAN, True, "no rows without a class, such as 5"),
        ({"size": ROWS[:, 0]} | CLEAN, CLEAN, True, "lacks 1 of the source's columns: 'size'"),
        (CLEAN | {"age ": ROWS[:, 0]}, CLEAN, True, "2 columns called 'age'"),
        (named_columns("a", None) | {"grade": LABELS}, CLEAN, True, "column of classes with --label"),
        ({"class": LABELS} | CLEAN, CLEAN, False, "first column or the last could be the class"),
        ({"n": np.arange(36) * 7 % 101} | CLEAN, CLEAN, False, "could be an id or a feature"),
        ({"size": ROWS[:, 0]} | CLEAN, CLEAN, False, "seems to have 4 features and a label"),
        (CLEAN, {"size": ROWS[:, 0]} | named_columns("b", None), False, "has 5 features; the source has 4"),
        (CLEAN, named_columns("b", LABELS + 1), True, "from 0 and b from 1"),
    ],
)
def test_a_bad_or_ambiguous_table_is_refused_with_its_cause(tmp_path, source, target, header, message):
    write_table(tmp_path / "a.csv", source, header=header)
    write_table(tmp_path / "b.csv", target, header=header)
    with pytest.raises(InputError, match=message):
        prepared(tmp_path)


@pytest.mark.parametrize("file", ["a.parquet", "a.npz", "a.mat"])
def test_a_file_that_was_cut_short_is_named(tmp_path, file):
    path = write_table(tmp_path / file, {"features": ROWS})
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=f"{file} cannot be read"):
        read(path)


def test_pickled_arrays_are_never_loaded(tmp_path):
    with pytest.raises(InputError, match="allow_pickle"):
        read(write_table(tmp_path / "a.npz", {"X": ROWS, "y": WORDS.astype(object)}))
