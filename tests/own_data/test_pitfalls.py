"""Ordinary data that is easy to misread without any error."""

import numpy as np
import pytest
from PIL import Image

from tests.support.commands import TINY, uda_sweep
from tests.support.images import CLASSES, write_classes, write_domains
from uda_core.datasets.dataset import Dataset
from uda_core.errors import InputError

CLASS_FIRST = np.column_stack([np.arange(60) % 3, np.random.default_rng(0).integers(6, size=(60, 5))])
MEASURED = np.random.default_rng(0).normal(size=(60, 4)).round(3)


def tables(folder, **contents):
    for name, (header, rows) in contents.items():
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        (folder / f"{name}.csv").write_text("\n".join(filter(None, lines)))
    return Dataset(str(folder)).tasks("s:t")[0]


@pytest.mark.parametrize("source_header", ["", "label,a,b,c,d,e"])
def test_a_class_in_the_first_of_whole_numbers_never_becomes_a_feature(tmp_path, source_header):
    with pytest.raises(InputError, match="the first column or the last could be the class"):
        tables(tmp_path, s=(source_header, CLASS_FIRST), t=("", CLASS_FIRST))


def test_a_header_of_wavelengths_is_no_row(tmp_path):
    labelled = [[*row, "ab"[number % 2]] for number, row in enumerate(MEASURED)]
    task = tables(tmp_path, s=("400,410,420,430,class", labelled), t=("400,410,420,430", MEASURED[:10]))
    assert (task.source.classes, len(task.source), len(task.target)) == (["a", "b"], 60, 10)


@pytest.mark.parametrize("last", ["y", "churn"])
def test_a_category_is_not_taken_for_the_class_beside_a_likelier_one(tmp_path, last):
    table = (
        f"a,b,category,{last}",
        [[*row[:2], number % 4, number % 2] for number, row in enumerate(MEASURED)],
    )
    with pytest.raises(InputError, match=f"'category' or '{last}' could be the class"):
        tables(tmp_path, s=table, t=table)


def test_splits_are_no_classes(tmp_path):
    for folder in ("s/train", "s/test", "t/val"):
        write_classes(tmp_path / folder, folder, per_class=2)
    task = Dataset(str(tmp_path)).tasks("s:t")[0]
    assert (task.source.classes, task.target.classes, len(task.source)) == ([*CLASSES], [*CLASSES], 12)


def test_folders_with_numbers_for_names_match_by_name_whatever_a_list_numbers_them(tmp_path):
    names = sorted(map(str, range(12)))
    write_domains(tmp_path, ["s", "t"], classes=names, per_class=1)
    lines = (
        f"{path.relative_to(tmp_path)} {names.index(path.parent.name)}\n" for path in tmp_path.glob("s/*/*")
    )
    (tmp_path / "s.txt").write_text("".join(lines))
    target = Dataset(str(tmp_path)).tasks("s:t")[0].target
    assert target.labels == [name.split("/")[0] for name in target.table["name"].to_pylist()]


def test_a_floating_point_tiff_is_refused_rather_than_read_as_black(tmp_path):
    write_domains(tmp_path / "data", ["s", "t"], per_class=2)
    Image.fromarray(np.full((9, 9), 0.5, np.float32)).save(tmp_path / "data/t/bar/depth.tif")
    refused = uda_sweep(
        "train", "--method", "dan", "--dataset", tmp_path / "data", *TINY, "--out", tmp_path / "out"
    )
    assert (refused.status, "depth.tif" in refused.output) == (2, True)


def test_clearing_the_cache_spares_the_users_own_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("UDA_CACHE_DIR", str(tmp_path))
    (tmp_path / "weights").mkdir()
    for name in ("checkpoint-500", "resnet18-uda-0123456789abcdef"):
        (tmp_path / f"weights/{name}.safetensors").touch()
    uda_sweep("data", "--clear")
    assert [path.stem for path in tmp_path.glob("weights/[!.]*")] == ["checkpoint-500"]
