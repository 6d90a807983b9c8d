"""The Arrow cache, and what preparing a task puts in it."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import timm
import torch
from PIL import Image
from torchvision import transforms

from tests.support.images import picture, touch, write_domains
from tests.support.runs import image_task
from uda_core.cache import cache_file, cached, lock_of, seal_of
from uda_core.datasets import images
from uda_core.datasets.dataset import Dataset
from uda_core.datasets.images import ImageFiles
from uda_core.errors import InputError
from uda_core.inputs import rows as rows_module
from uda_core.inputs.housekeeping import clear_cache
from uda_core.inputs.rows import Rows, write_rows

pytestmark = pytest.mark.usefixtures("empty_cache")

SMALL = {"name": "test_resnet", "pretrained": False, "image_size": 32}


def stored(name):
    rows = Rows(cache_file(name))
    return rows.take(range(len(rows)))


@pytest.fixture
def folder(tmp_path):
    return write_domains(tmp_path / "data", ["dark", "light"], per_class=3)


@pytest.mark.parametrize(("count", "chunks"), [(1, 1), (4, 1), (8, 2), (11, 3)])
@pytest.mark.parametrize(("shape", "dtype"), [((3, 3, 2), np.uint8), ((5,), np.float16)])
def test_rows_come_back_in_any_order_across_chunks(tmp_path, monkeypatch, count, chunks, shape, dtype):
    random, path = np.random.default_rng(0), tmp_path / "rows.arrow"
    arrays, order = random.uniform(0, 255, (count, *shape)).astype(dtype), random.integers(count, size=40)
    monkeypatch.setattr(rows_module, "_CHUNK_BYTES", 4 * arrays[0].nbytes)
    write_rows(path, iter(arrays))
    allocated = pa.total_allocated_bytes()
    rows = Rows(path)
    assert pa.total_allocated_bytes() <= allocated
    assert (len(rows), rows.shape, pa.ipc.open_file(path).num_record_batches) == (count, shape, chunks)
    np.testing.assert_array_equal(rows.take(order), arrays[order], strict=True)


def test_callers_that_race_write_a_file_once():
    writes = []

    def write(path):
        writes.append(path)
        time.sleep(0.05)
        path.write_text("whole")

    with ThreadPoolExecutor(3) as pool:
        read = list(pool.map(lambda _: cache_file(cached("a/b", write)).read_text(), range(3)))
    assert (len(writes), read) == (1, ["whole"] * 3)


def test_an_interrupted_write_leaves_nothing_to_be_read(empty_cache):
    def write(path):
        path.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("file", write)
    with pytest.raises(InputError, match="UDA_CACHE_DIR"):
        cache_file("file")
    assert not list(empty_cache.glob("*.partial"))


def test_what_a_killed_writer_left_is_cleared(empty_cache):
    (empty_cache / ".file.123.partial").write_text("half")
    assert cache_file(cached("file", lambda path: path.write_text("whole"))).read_text() == "whole"
    assert not list(empty_cache.glob("*.partial"))


def test_pixels_and_labels_follow_the_index(folder):
    (task,), prepared = Dataset(str(folder)).tasks("dark:light"), image_task(folder, name="dtn")
    for domain, index, rows in (
        ("dark", task.source, prepared.source),
        ("light", task.target, prepared.target),
    ):
        pixels = [np.asarray(Image.open(folder / domain / name)) for name in index.table["name"].to_pylist()]
        np.testing.assert_array_equal(stored(rows), pixels)
    numbers = [int(name.split("/")[1][0]) for name in task.source.table["name"].to_pylist()]
    assert stored(prepared.source_labels)[:, 0].tolist() == numbers


def test_frozen_features_are_the_backbones_on_resized_centre_crops(folder, monkeypatch):
    network = timm.create_model("test_resnet", num_classes=0).eval()
    monkeypatch.setattr("uda_core.inputs.images.timm_network", lambda spec, download: network)
    monkeypatch.setattr("uda_core.training.device.best_device", lambda: torch.device("cpu"))
    prepared = image_task(folder, name="test_resnet", frozen=True, image_size=56)
    config = network.pretrained_cfg
    steps = [transforms.Resize((64, 64)), transforms.CenterCrop(56), transforms.ToTensor()]
    transform = transforms.Compose([*steps, transforms.Normalize(config["mean"], config["std"])])
    names = Dataset(str(folder)).tasks("dark:light")[0].target.table["name"].to_pylist()
    expected = network(torch.stack([transform(Image.open(folder / "light" / name)) for name in names]))
    np.testing.assert_allclose(stored(prepared.target), expected.detach(), rtol=2e-3, atol=1e-5)


def test_a_second_preparation_reads_no_image(folder, monkeypatch):
    first = image_task(folder, name="lenet")
    monkeypatch.setattr(ImageFiles, "content", None)
    monkeypatch.setattr(ImageFiles, "image", None)
    assert image_task(folder, name="lenet") == first


@pytest.mark.parametrize(
    ("version", "backbone", "remade"),
    [
        ("uda_core.datasets.index._VERSION", {"name": "lenet"}, {"index"}),
        ("uda_core.inputs.prepare._LABELS_VERSION", {"name": "lenet"}, {"labels", "geometry"}),
        ("uda_core.inputs.prepare.GEOMETRY_VERSION", {"name": "lenet"}, {"geometry"}),
        ("uda_core.inputs.pixels.PixelInput.cache_version", {"name": "lenet"}, {"pixels", "geometry"}),
        ("uda_core.inputs.frozen.FrozenInput.cache_version", SMALL, {"features", "geometry"}),
        (
            "uda_core.inputs.images.ImageInput.cache_version",
            SMALL | {"frozen": True},
            {"features", "geometry"},
        ),
    ],
)
def test_a_new_version_remakes_its_files_and_those_made_from_them(
    folder, empty_cache, monkeypatch, version, backbone, remade
):
    image_task(folder, **backbone)
    before = set(empty_cache.glob("*/[!.]*"))
    monkeypatch.setattr(version, 99)
    image_task(folder, **backbone)
    assert {path.parent.name for path in set(empty_cache.glob("*/[!.]*")) - before} == remade


def test_a_copy_elsewhere_is_the_same_task(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert image_task(copy, name="lenet") == image_task(folder, name="lenet")


def test_a_changed_image_or_label_or_format_is_never_served_from_the_cache(folder):
    before = image_task(folder, name="lenet")
    picture(0, "other", 0).save(folder / "light/bar/0_0.png")
    (folder / "dark/bar/0_0.png").rename(folder / "dark/block/0_0.png")
    after = image_task(folder, name="lenet")
    assert after.target != before.target
    assert after.source_labels != before.source_labels
    assert after.source == before.source != image_task(folder, name="dtn").source


@pytest.mark.parametrize("classes", [["cross", "bar", "block"], [""]], ids=["shuffled", "absent"])
def test_target_folders_and_file_names_leave_no_trace_in_the_prepared_task(folder, classes, monkeypatch):
    before = image_task(folder, name="lenet")
    rows = stored(before.target)
    for number, image in enumerate(sorted((folder / "light").rglob("*.png"))):
        image.rename(folder / "light" / classes[number % len(classes)] / f"{99 - number}.png")
    monkeypatch.setenv("UDA_CACHE_DIR", str(folder.parent / "another cache"))
    assert image_task(folder, name="lenet") == before
    np.testing.assert_array_equal(stored(before.target), rows)


def transparent_palette():
    image = Image.new("P", (20, 20), 0)
    image.info["transparency"] = 0
    return image


@pytest.mark.parametrize(
    ("file", "image", "colour"),
    [
        ("grey.jpg", Image.new("L", (20, 20), 90), (90, 90, 90)),
        ("cmyk.JPEG", Image.new("CMYK", (20, 20), (0, 255, 255, 0)), (255, 0, 0)),
        ("clear.png", Image.new("RGBA", (20, 20), (0, 0, 0, 0)), (255, 255, 255)),
        ("half_clear.png", Image.new("LA", (20, 20), (0, 128)), (127, 127, 127)),
        ("palette.gif", transparent_palette(), (255, 255, 255)),
        ("deep.png", Image.new("I;16", (20, 20), 0x4000), (64, 64, 64)),
        ("deep.tif", Image.new("I;16B", (20, 20), 0x4040), (64, 64, 64)),
        ("deep.pgm", Image.new("I", (20, 20), 0x4040), (64, 64, 64)),
        ("one_bit.bmp", Image.new("1", (20, 20), 1), (255, 255, 255)),
        ("dot.png", Image.new("RGB", (1, 1), (1, 2, 3)), (1, 2, 3)),
        ("sliver é.webp", Image.new("RGB", (900, 2), (0, 0, 0)), (0, 0, 0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_odd_images_are_stored_as_a_viewer_shows_them(tmp_path, file, image, colour):
    write_domains(tmp_path, ["dark"], per_class=2)
    (tmp_path / "light").mkdir()
    image.save(tmp_path / "light" / file)
    (row,) = stored(image_task(tmp_path, name="dtn").target)
    np.testing.assert_allclose(row, np.full((32, 32, 3), colour), atol=2)


def test_photographs_are_turned_upright(tmp_path):
    write_domains(tmp_path, ["dark"], per_class=2)
    (tmp_path / "light").mkdir()
    upright, exif = picture(0, "light", 0), Image.Exif()
    exif[0x0112] = 6  # Turn clockwise to view.
    upright.rotate(90).save(tmp_path / "light/photo.png", exif=exif)
    np.testing.assert_array_equal(stored(image_task(tmp_path, name="dtn").target), [np.asarray(upright)])


def test_all_unreadable_images_are_named_at_once_and_nothing_half_made_is_kept(folder, monkeypatch):
    monkeypatch.setattr(images, "MOST_PIXELS", 40 * 40)
    (folder / "dark/bar/cut.png").write_bytes((folder / "light/bar/0_0.png").read_bytes()[:200])
    (folder / "light/bar/empty.jpg").touch()
    (folder / "light/bar/gone.jpg").symlink_to(folder / "nowhere.jpg")
    picture(0, "light", 0, size=41).save(folder / "light/bar/huge.png")
    (folder / "light/bar/text.png").write_text("<p>")
    names = r"5 of .*dark/bar/cut.png, .*empty.jpg, .*gone.jpg, .*huge.png \(over the limit.*text.png$"
    for _ in range(2):
        with pytest.raises(InputError, match=names):
            image_task(folder, name="lenet")


def test_the_disk_is_checked_before_an_image_is_decoded(folder, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=9 * 32 * 32 * 3 - 1))
    monkeypatch.setattr(ImageFiles, "image", None)
    with pytest.raises(OSError, match=r"needs 27\.6 kB more.*UDA_CACHE_DIR"):
        image_task(folder, name="dtn")


def test_clearing_spares_other_files_and_what_is_being_written(folder, empty_cache):
    prepared = image_task(folder, name="lenet")
    touch(empty_cache, "downloads/usps.bz2", "labels/mine.csv", f"pixels/.{'0' * 16}.arrow.7.partial")
    with lock_of(cache_file(prepared.source)):
        assert clear_cache() > 9 * 28 * 28
    left = {
        path.relative_to(empty_cache).as_posix() for path in empty_cache.glob("*/*") if path.suffix != ".lock"
    }
    assert left == {
        "downloads/usps.bz2",
        "labels/mine.csv",
        prepared.source,
        str(seal_of(Path(prepared.source))),
    }


def test_a_source_too_small_to_split_is_refused(tmp_path):
    with pytest.raises(InputError, match="dark needs a class with two different images"):
        image_task(write_domains(tmp_path, ["dark", "light"], per_class=1), name="lenet")
