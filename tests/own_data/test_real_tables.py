"""Tables as other programs write them give what a clean one gives, and say what was made of them."""

import gzip
import io

import h5py
import numpy as np
import pandas
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

from tests.support.commands import TINY, uda_sweep
from tests.support.tables import LABELS, csv_lines, features, named_columns, write_table
from uda_core.datasets.dataset import Dataset
from uda_core.datasets.task import describe_domains
from uda_core.errors import InputError

ROWS, CLEAN = features("a"), named_columns("a")
WORDS = np.array(["ant", "bee", "cow"])[LABELS]


def task_of(folder, source=None, target=CLEAN, tasks="a:b"):
    if source is not None:
        write_table(folder / "a.csv", source)
    write_table(folder / "b.csv", target)
    (task,) = Dataset(str(folder)).tasks(tasks)
    return task


def labels_of(index):
    return [label for _, label in sorted(zip(index.positions, index.labels, strict=True))]


def write_mat73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in {"X": ROWS.T, "labels": LABELS[None].astype(float)}.items():
            file.create_dataset(name, data=array).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


WRITERS = {
    "xlsx": lambda folder: pandas.DataFrame(CLEAN).to_excel(folder / "a.xlsx", startrow=2),
    "gzip": lambda folder: (folder / "a.csv.gz").write_bytes(
        gzip.compress("\n".join(csv_lines(CLEAN)).encode())
    ),
    "npy": lambda folder: (np.save(folder / "a.npy", ROWS), np.save(folder / "a_labels.npy", LABELS)),
    "X and y": lambda folder: (np.save(folder / "X_a.npy", ROWS), np.save(folder / "y_a.npy", LABELS)),
    "MATLAB 7.3": lambda folder: write_mat73(folder / "a.mat"),
    "samples as columns": lambda folder: write_table(folder / "a.mat", {"fea": ROWS.T, "gnd": LABELS}),
    "R's write.table": lambda folder: pandas.DataFrame(CLEAN).to_csv(
        folder / "a.tsv", sep="\t", index_label=False
    ),
    "savetxt": lambda folder: np.savetxt(folder / "a.csv", np.c_[ROWS, LABELS], delimiter=","),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_every_format_gives_the_same_rows_and_classes(tmp_path, write):
    write(tmp_path)
    task = task_of(tmp_path)
    np.testing.assert_array_equal(task.source.reader.values, ROWS.astype(np.float32))
    assert labels_of(task.source) == labels_of(task.target) == list(map(str, LABELS))


def test_thousands_of_columns_are_read(tmp_path):
    wide = {f"gene{at}": np.random.default_rng(at).normal(size=6) for at in range(7000)} | {
        "label": LABELS[:6]
    }
    assert task_of(tmp_path, wide, wide).columns.width == 7000


@pytest.mark.parametrize(
    "names", [(400, 410, 420, 430), (4000.5, 3999.1, 3997.2, 3990.9), (1, 2, 3, 4), (5600, 4900, 6650, 8420)]
)
def test_a_header_of_numbers_is_no_row(tmp_path, names):
    columns = dict(zip(names, ROWS.T, strict=True))
    task = task_of(tmp_path, columns | {"species": WORDS}, columns, tasks=None)
    assert (len(task.source), len(task.target), task.source.classes) == (36, 36, ["ant", "bee", "cow"])


@pytest.mark.parametrize(
    "mark", ["NA", "", "null", "NaN", "#N/A", "?", "--", "-1", "-999", "unlabeled", "None", "\\N"]
)
def test_a_missing_label_is_refused_in_a_source_and_unlabelled_in_a_target(tmp_path, mark):
    gaps = named_columns("a", [*LABELS[:4], mark, *LABELS[5:]])
    with pytest.raises(InputError, match="no rows without a class, such as 5"):
        task_of(tmp_path, gaps)
    assert labels_of(task_of(tmp_path, CLEAN, gaps, tasks=None).target)[3:6] == ["0", None, "2"]


@pytest.mark.parametrize("classes", [("-1", "1"), ("+", "-"), ("none", "mild")])
def test_what_the_source_has_as_a_class_is_one(tmp_path, classes):
    table = named_columns("a", np.array(classes)[LABELS % 2])
    assert set(task_of(tmp_path, table, table).target.labels) == set(classes)


@pytest.mark.parametrize("leak", [LABELS == 1, 7 * LABELS + 0.5, np.char.add(WORDS, "s")], ids=str)
def test_a_column_that_follows_from_the_label_is_left_out_and_named(tmp_path, leak):
    task = task_of(tmp_path, {"hint": leak} | CLEAN, {"hint": leak} | CLEAN)
    np.testing.assert_array_equal(task.target.reader.values, ROWS.astype(np.float32))
    assert "give the label away: 'hint'" in describe_domains([task])["a"]


def test_one_that_nearly_does_is_named_and_left_out_only_if_it_is_called_after_the_label(tmp_path):
    nearly = [1, *(LABELS[1:] == 1) * 1]
    finer = [f"{word}{row % 2}" for row, word in enumerate(WORDS)]
    table = {"label_bee": nearly, "stings": nearly, "breed": finer} | CLEAN
    task = task_of(tmp_path, table, table)
    assert task.columns.names[:2] == ("stings", "breed")
    assert "away: 'label_bee', 'stings', 'breed'" in describe_domains([task])["a"]


def test_a_target_that_lacks_the_class_none_takes_no_task_from_its_source(tmp_path):
    write_table(tmp_path / "a.csv", named_columns("a", np.array(["none", "mild", "bad"])[LABELS]))
    write_table(tmp_path / "b.csv", named_columns("b", np.array(["mild", "bad"])[LABELS % 2]))
    assert [task.name for task in Dataset(str(tmp_path)).tasks()] == ["a->b", "b->a"]


@pytest.mark.parametrize("ending", ["\n", '"', "\n\n# so\n"])
def test_no_line_of_a_text_joins_two_rows(tmp_path, ending):
    texts = [f"the {word} is number {row}{ending}" for row, word in enumerate(WORDS)]
    pandas.DataFrame({"label": WORDS, "text": texts}).to_csv(tmp_path / "a.csv", index=False)
    task = task_of(tmp_path, target={"text": [f"a {word} {'b' * row}x" for row, word in enumerate(WORDS)]})
    assert (labels_of(task.source), len(task.target)) == (list(WORDS), 36)


def test_a_mark_in_many_rows_is_still_wild(tmp_path):
    marked = CLEAN | {"age": [*[-9999] * 4, "NA", *CLEAN["age"][5:]]}
    assert "-9999 in column 'age', row 1" in describe_domains([task_of(tmp_path, CLEAN, marked)])["b"]


def test_such_a_column_of_a_matrix_is_named(tmp_path):
    write_table(tmp_path / "a.npz", {"X": np.c_[ROWS[:, :3], LABELS], "y": LABELS})
    assert "give the label away: 'features'[3]" in describe_domains([task_of(tmp_path)])["a"]


def test_measurements_keep_their_columns_whatever_they_are_called(tmp_path):
    table = dict(zip(("mean_free_path", "key", "fold", "user_id"), ROWS.T, strict=True)) | {"label": LABELS}
    assert task_of(tmp_path, table, table).columns.width == 4


def test_unix_times_stay_apart(tmp_path):
    table = {"time": 1.7e9 + 2.5 * np.arange(36)} | CLEAN
    task = task_of(tmp_path, table, table)
    np.testing.assert_array_equal(np.diff(task.target.reader.values[:, 0]), 2.5)


@pytest.mark.parametrize("labels", [ROWS[:, 0], np.arange(36) ** 2 + 18], ids=["fractions", "whole"])
def test_regression_is_refused_by_name(tmp_path, labels):
    with pytest.raises(InputError, match=r"'label' holds measurements .* regression is not supported"):
        task_of(tmp_path, named_columns("a", labels))


def test_a_score_from_0_to_100_is_refused_and_as_many_classes_are_not(tmp_path):
    random, numbers = np.random.default_rng(0), np.arange(505) % 101

    def table(centres):
        rows = centres[numbers] + random.normal(0, 0.3, (505, 4))
        return dict(zip(CLEAN, [*rows.T, numbers], strict=True))

    assert len(task_of(tmp_path, table(random.normal(size=(101, 4)))).source.classes) == 101
    with pytest.raises(InputError, match="regression is not supported"):
        task_of(tmp_path, table(np.linspace(0, [3, -1, 0, 0], 101)))


def test_none_is_a_class_only_among_words_that_have_a_capital_too(tmp_path, caplog):
    with pytest.raises(InputError, match="no rows without a class"):
        task_of(tmp_path, named_columns("a", np.array(["ant", "bee", "None"])[LABELS]))
    task = task_of(tmp_path, named_columns("a", np.array(["Mild", "Severe", "None"])[LABELS]))
    assert task.source.classes == ["Mild", "None", "Severe"]
    assert "'None' counts as a class of a" in caplog.text


def test_a_guessed_label_is_called_a_guess(tmp_path):
    table = named_columns("a", None) | {"species": WORDS}
    assert "'species' (a guess; --label" in describe_domains([task_of(tmp_path, table)])["a"]


def test_categories_truths_and_gaps_are_encoded_and_said(tmp_path):
    colours, flags = np.array(["red", "blue"])[np.arange(36) % 2], np.arange(36) % 4 == 0
    source = {"colour": colours, "flag": flags} | CLEAN
    target = source | {
        "colour": ["Red.", "pink", *colours[2:]],
        "flag": flags * 1,
        "age": ["NA", *CLEAN["age"][1:]],
    }
    task = task_of(tmp_path, source, target)
    rows = task.target.reader.values
    assert rows[:4, :3].tolist() == [[0, 1, 1], [0, 0, 0], [0, 1, 0], [1, 0, 0]]
    assert rows[0, -1] == pytest.approx(np.sort(CLEAN["age"])[17])
    np.testing.assert_array_equal(rows[2:], task.source.reader.values[2:])
    said = describe_domains([task])["b"]
    assert all(part in said for part in ("category of: 'colour' (2)", "'pink' in 'colour'", "1 in 'age'"))

    flags = ("--dataset", tmp_path, "--tasks", "a:b", "--steps", 100, "--out", tmp_path / "out")
    uda_sweep("train", "--method", "source_only", *flags)
    uda_sweep("export", tmp_path / "out", "--out", tmp_path / "model")
    printed = uda_sweep("predict", tmp_path / "model", tmp_path / "b.csv").output
    assert [line.split(",")[1] for line in printed.splitlines()[1:]] == list(map(str, LABELS))


def test_of_two_columns_of_words_neither_is_guessed_to_be_the_label(tmp_path):
    unlabelled = named_columns("a", None) | {"colour": np.array(["red", "blue"])[np.arange(36) % 2]}
    with pytest.raises(InputError, match="with --label"):
        task_of(tmp_path, {"species": WORDS} | unlabelled, unlabelled, tasks=None)


def test_a_column_of_images_is_the_input(tmp_path):
    def encoded(row):
        Image.new("L", (8, 8), 80 * int(LABELS[row]) + row).save(file := io.BytesIO(), "PNG")
        return {"bytes": file.getvalue(), "path": f"{row}.png"}

    table = pa.table({"image": [*map(encoded, range(36))], "width": [8] * 36, "label": WORDS})
    for domain in "ab":
        parquet.write_table(table, tmp_path / f"{domain}.parquet")
    flags = ("--dataset", tmp_path, "--tasks", "a:b", *TINY, "--out", tmp_path / "out")
    assert "36 images in 3 classes" in uda_sweep("train", "--method", "dan", *flags).output
    uda_sweep("export", tmp_path / "out", "--out", tmp_path / "model")
    assert "\n35.png," in uda_sweep("predict", tmp_path / "model", tmp_path / "b.parquet").output


def test_a_file_that_is_no_domain_is_named(tmp_path):
    (tmp_path / "c.sav").touch()
    task_of(tmp_path, CLEAN)
    assert "'c.sav'" in uda_sweep("train", "--method", "dan", "--dataset", tmp_path, "--dry-run").output
