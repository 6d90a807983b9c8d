import shutil
from collections import Counter

import numpy as np
import pytest
from torchvision import datasets

from tests.support.commands import uda_sweep
from tests.support.images import write_classes
from tests.support.layouts import CLASSES, LAYOUTS, digit_arrays, write_benchmark
from uda_core.datasets import digits
from uda_core.datasets.catalogue import BENCHMARKS
from uda_core.datasets.dataset import Dataset
from uda_core.errors import InputError

IMAGE_SETS = [name for name in LAYOUTS if name != "digits"]
TASKS = {
    "office31": "A->W D->W W->D A->D D->A W->A",
    "officehome": "Ar->Cl Ar->Pr Ar->Rw Cl->Ar Cl->Pr Cl->Rw Pr->Ar Pr->Cl Pr->Rw Rw->Ar Rw->Cl Rw->Pr",
    "imageclef": "I->P P->I I->C C->I C->P P->C",
    "visda2017": "S->R",
    "digits": "M->U U->M SV->M",
}


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(*_, **__):
        raise OSError("no\nnetwork")

    monkeypatch.setattr(datasets.MNIST, "download", refuse)
    for module in (datasets.usps, datasets.svhn):
        monkeypatch.setattr(module, "download_url", refuse)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """All the sets side by side, in their official layouts."""
    root = tmp_path_factory.mktemp("benchmarks")
    for name in LAYOUTS:
        write_benchmark(root, name)
    return root


def contents(dataset):
    return [(task.name, task.source.fingerprint, task.target.fingerprint) for task in dataset.tasks()]


@pytest.mark.parametrize("name", LAYOUTS)
def test_an_official_layout_gives_the_papers_tasks_with_every_image_labelled(root, name):
    tasks = Dataset(name, root).tasks()
    assert [task.short for task in tasks] == TASKS[name].split()
    for task in tasks:
        assert Counter(task.source.labels) == Counter(task.target.labels) == dict.fromkeys(CLASSES[name], 2)
        assert not set(task.source.ids) & set(task.target.ids)
        assert (task.target_test is not None) == (name == "digits")


@pytest.mark.parametrize(("name", "layout"), [(name, each) for name in LAYOUTS for each in LAYOUTS[name][1:]])
def test_a_repack_holds_the_same_data_as_the_official_layout(root, tmp_path, name, layout):
    assert contents(Dataset(name, write_benchmark(tmp_path, name, layout))) == contents(Dataset(name, root))


@pytest.mark.parametrize("name", ["office31", "imageclef", "visda2017"])
def test_the_data_root_may_be_the_sets_own_folder(root, name):
    assert contents(Dataset(name, root / name)) == contents(Dataset(name, root))


def test_a_folder_of_the_same_name_beside_the_set_is_not_taken_for_a_domain(root, tmp_path):
    (tmp_path / "visda2017").symlink_to(root / "visda2017")
    write_classes(tmp_path / "train", "other", per_class=1)
    assert contents(Dataset("visda2017", tmp_path)) == contents(Dataset("visda2017", root))


def test_imageclef_keeps_a_file_that_is_listed_under_two_labels(tmp_path):
    listing = write_benchmark(tmp_path, "imageclef", per_class=1) / "imageclef/list/pList.txt"
    listing.write_text(listing.read_text() + "p/0000.jpg 11\n")
    source = Dataset("imageclef", tmp_path).tasks("P:C")[0].source
    rows = source.table.to_pylist()
    assert [row["label"] for row in rows if row["name"] == "0000.jpg"] == ["airplane", "people"]


def test_imageclef_sorted_into_class_folders_may_keep_its_flat_list(tmp_path):
    home = write_benchmark(tmp_path, "imageclef", "numbered_folders", per_class=1) / "imageclef"
    shutil.copy(home / "p/0/0000.jpg", home / "p/11")
    expected = contents(Dataset("imageclef", tmp_path))
    (home / "pList.txt").write_text("".join(f"p/{n:04}.jpg {n}\n" for n in range(12)) + "p/0000.jpg 11\n")
    assert contents(Dataset("imageclef", tmp_path)) == expected


@pytest.mark.parametrize(("layout", "labelled"), [("lists_beside", False), ("numbered_folders", True)])
def test_imageclef_takes_a_list_without_labels(tmp_path, layout, labelled):
    home = write_benchmark(tmp_path, "imageclef", layout, per_class=1) / "imageclef"
    (home / "pList.txt").write_text("p/0000.jpg\np/0002.jpg\n")
    target = Dataset("imageclef", tmp_path).tasks("C:P")[0].target
    assert (len(target), target.classes) == (2, ["airplane", "bird"] * labelled)


def test_a_dry_run_downloads_no_digits(tmp_path, empty_cache):
    finished = uda_sweep("train", "--method", "dan", "--dataset", "digits", "--dry-run")
    assert finished.status == 2
    assert "a dry run downloads nothing" in finished.output


def test_imageclef_numbered_from_one_is_refused(tmp_path):
    home = write_benchmark(tmp_path, "imageclef", "numbered_folders", per_class=1) / "imageclef"
    (home / "c/0").rename(home / "c/12")
    with pytest.raises(InputError, match=r"class '12'.*numbered from 0"):
        Dataset("imageclef", tmp_path).tasks("C:I")


@pytest.mark.parametrize("name", IMAGE_SETS)
def test_a_missing_set_says_where_it_is_published_and_where_to_put_it(tmp_path, name):
    with pytest.raises(InputError, match="https://") as refusal:
        Dataset(name, tmp_path).tasks()
    assert f"unpack it into {tmp_path / name}" in str(refusal.value)
    with pytest.raises(InputError, match="--data-root nor UDA_DATA_ROOT"):
        Dataset(name).tasks()


def test_a_data_root_that_does_not_exist_is_refused(tmp_path):
    with pytest.raises(InputError, match="nowhere is not a folder"):
        Dataset("office31", tmp_path / "nowhere")


def test_only_the_domains_of_the_chosen_tasks_are_needed(tmp_path):
    shutil.rmtree(write_benchmark(tmp_path, "office31") / "office31/dslr")
    assert [task.name for task in Dataset("office31", tmp_path).tasks("A:W")] == ["amazon->webcam"]
    with pytest.raises(InputError, match="dslr domain was not found"):
        Dataset("office31", tmp_path).tasks()


def test_counts_that_differ_from_the_official_ones_are_reported_once(root):
    dataset = Dataset("office31", root)
    dataset.tasks("A:W,W:A")
    assert dataset.differences == [
        "amazon has 6 images; the official set has 2,817",
        "amazon has 3 classes; the official set has 31",
        "webcam has 6 images; the official set has 795",
        "webcam has 3 classes; the official set has 31",
    ]


def test_counts_that_agree_are_not_reported(root):
    dataset = Dataset("visda2017", root)
    dataset.tasks()
    assert [line.split(";")[0] for line in dataset.differences] == [
        "synthetic has 24 images",
        "real has 24 images",
    ]


@pytest.mark.parametrize("domain", ["mnist", "usps", "svhn", "syn"])
@pytest.mark.parametrize("train", [True, False])
def test_digit_files_give_back_their_pixels_and_digits(root, domain, train):
    source = digits.digit_reader(domain, root, train=train)
    images, labels = digit_arrays(domain, train)
    assert [entry.label for entry in source.entries()] == list(map(str, labels))
    np.testing.assert_array_equal([source.image(row) for row in range(len(images))], images)


def test_digits_adapt_on_the_training_split_and_are_measured_on_the_test_split(root):
    (task,) = Dataset("digits", root).tasks("M:U")
    for index, train in ((task.target, True), (task.target_test, False)):
        np.testing.assert_array_equal(index.reader.image(0), digit_arrays("usps", train)[0][0])


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("mnist:usps", r"MNIST could not be downloaded \(no network\); put MNIST/raw/.* in --data-root"),
        ("usps:mnist", r"USPS could not be downloaded \(no network\); put usps.bz2 in --data-root"),
        ("svhn:mnist", r"SVHN could not be downloaded \(no network\); put train_32x32.mat in --data-root"),
        ("syn:mnist", r"synth_train_32x32.mat was not found; get it from https://"),
    ],
)
def test_missing_digits_say_which_file_to_provide(tmp_path, empty_cache, written, message):
    with pytest.raises(ConnectionError if "downloaded" in message else InputError, match=message):
        Dataset("digits", tmp_path).tasks(written)


@pytest.mark.parametrize("file", ["train_32x32.mat", "usps.bz2", "MNIST/raw/train-images-idx3-ubyte"])
def test_a_digit_file_that_was_cut_short_is_named(tmp_path, file):
    path = write_benchmark(tmp_path, "digits", per_class=1) / file
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match=f"{file} cannot be read"):
        Dataset("digits", tmp_path).tasks()


def test_each_task_has_its_papers_backbone_and_visda_its_metric(root):
    backbones = {name: [task.default_backbone for task in Dataset(name, root).tasks()] for name in LAYOUTS}
    assert backbones.pop("digits") == ["lenet", "lenet", "dtn"]
    assert backbones.pop("visda2017") == ["resnet101.tv_in1k"]
    assert {name for names in backbones.values() for name in names} == {"resnet50.tv_in1k"}
    assert [name for name, each in BENCHMARKS.items() if each.metric == "class_mean"] == ["visda2017"]


def test_digits_mini_needs_no_files_and_frames_both_domains_alike():
    dataset = Dataset("digits-mini")
    (task,) = dataset.tasks()
    assert (len(task.source), len(task.target), dataset.differences) == (5000, 1797, [])
    assert task.source.classes == task.target.classes == list("0123456789")
    for index in (task.source, task.target):
        image = np.asarray(index.reader.image(0))
        assert (image.shape, image[:4].max()) == ((28, 28), 0)
        assert image.max() > 200


def test_imageclef_may_have_class_folders_in_another_spelling(tmp_path):
    names = ["aeroplane", *BENCHMARKS["imageclef"].class_names[1:]]
    for domain in "IP":
        write_classes(tmp_path / "Image-CLEF" / domain, domain, classes=names, per_class=1)
    assert Dataset("imageclef", tmp_path).tasks("I:P")[0].target.classes == sorted(names)
