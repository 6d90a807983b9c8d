"""`--label` and `--drop`, and what a sweep says it understood before it trains."""

import numpy as np
import pytest

from tests.support.commands import outcomes, uda_sweep
from tests.support.tables import LABELS, features, named_columns, write_table

STEPS = ("--tasks", "a:b", "--steps", 4, "--set", "batch_size=4")


def train(dataset, *words):
    return uda_sweep("train", "--method", "dan", "--dataset", dataset, *STEPS, *words)


@pytest.fixture
def awkward(tmp_path):
    """The class is called `grade`, and `batch, no.` would pass for a feature."""
    for domain in "ab":
        extra = {"grade": LABELS, "batch, no.": np.arange(36) // 6}
        write_table(tmp_path / f"awkward/{domain}.parquet", extra | named_columns(domain, None))
    return tmp_path / "awkward"


def test_named_columns_give_what_a_clean_table_gives_in_training_and_in_predicting(awkward, tmp_path):
    for domain in "ab":
        write_table(tmp_path / f"clean/{domain}.parquet", named_columns(domain))
    train(tmp_path / "clean", "--out", tmp_path / "expected")
    finished = train(awkward, "--label", "Grade", "--drop", "batch, no.", "--out", tmp_path / "out")
    understood = (
        "36 rows in 3 classes (0, 1, 2); 4 features ('height', 'mass é', 'y', 'age'); "
        "labels in column 'grade'; left out: 'batch, no.'"
    )
    assert finished.output.index(understood) < finished.output.index("Running")
    assert outcomes(tmp_path / "out") == outcomes(tmp_path / "expected")
    predictions = []
    for out, table in (("out", awkward), ("expected", tmp_path / "clean")):
        assert uda_sweep("export", tmp_path / out).status == 0
        predictions.append(uda_sweep("predict", tmp_path / out / "models/a-b", table / "b.parquet").output)
    assert predictions[0] == predictions[1]
    assert predictions[0].count("\n") == 37


def test_a_named_label_is_never_a_feature_even_where_columns_go_by_order(tmp_path):
    for domain in "ab":
        write_table(tmp_path / f"{domain}.npz", {"features": features(domain), "grade": LABELS})
    output = train(tmp_path, "--label", "grade", "--dry-run").output
    assert output.count("36 rows in 3 classes (0, 1, 2); 4 features; labels in column 'grade'") == 2


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (("--label", "graed"), "unknown column 'graed'; did you mean 'grade'"),
        (("--label", "grade", "--drop", "hieght"), "unknown column 'hieght'; did you mean 'height'"),
        (("--label", "grade", "--drop", "grade"), "both --label and --drop"),
    ],
)
def test_a_name_that_is_no_column_is_refused(awkward, words, complaint):
    finished = train(awkward, *words, "--dry-run")
    assert (finished.status, complaint in finished.output) == (2, True), finished.output


def test_they_are_refused_where_there_are_no_named_columns(shapes, tmp_path):
    assert "only for tables" in uda_sweep("data", "--dataset", shapes, "--drop", "x", "--dry-run").output
    for domain in "ab":
        write_table(tmp_path / f"{domain}.csv", named_columns(domain), header=False)
    assert "has no header" in train(tmp_path, "--drop", "2", "--dry-run").output


def test_a_spaces_choices_hold_for_a_dataset_from_the_command_line(awkward, tmp_path):
    (tmp_path / "space.yaml").write_text("method: dan\nlabel: grade\ndrop: batch, no.")
    finished = uda_sweep("run", "--space", tmp_path / "space.yaml", "--dataset", awkward, "--dry-run")
    assert "labels in column 'grade'; left out: 'batch, no.'" in finished.output


def test_once_the_label_is_named_no_other_column_is_guessed_to_be_one(tmp_path):
    for domain, label in (("a", {"outcome": LABELS}), ("b", {})):
        columns = named_columns(domain, None) | {"category": np.arange(36) % 2} | label
        write_table(tmp_path / f"{domain}.csv", columns)
    output = train(tmp_path, "--label", "outcome", "--dry-run").output
    assert "'category'); labels in column 'outcome'" in output
    assert "'category'); no labels" in output


def test_a_model_of_chosen_columns_refuses_a_wider_table_without_a_header(awkward, tmp_path):
    train(awkward, "--label", "grade", "--drop", "batch, no.", "--out", tmp_path / "out")
    uda_sweep("export", tmp_path / "out", "--out", tmp_path / "model")
    write_table(tmp_path / "bare.csv", named_columns("b"), header=False)
    assert "needs a header" in uda_sweep("predict", tmp_path / "model", tmp_path / "bare.csv").output
