"""Small generated copies of the benchmarks, laid out as their makers and their repackers publish them."""

import bz2
import struct

import numpy as np
from scipy.io import savemat

from tests.support.images import picture, write_classes

OFFICE31_CLASSES = ("back_pack", "bike", "calculator")
OFFICEHOME_CLASSES = ("Alarm_Clock", "Backpack", "Batteries")
IMAGECLEF_CLASSES = (
    *("airplane", "bike", "bird", "boat", "bottle", "bus"),
    *("car", "dog", "horse", "monitor", "motorbike", "people"),
)
VISDA_CLASSES = (
    *("aeroplane", "bicycle", "bus", "car", "horse", "knife"),
    *("motorcycle", "person", "plant", "skateboard", "train", "truck"),
)
CLASSES = {
    "office31": OFFICE31_CLASSES,
    "officehome": OFFICEHOME_CLASSES,
    "imageclef": IMAGECLEF_CLASSES,
    "visda2017": VISDA_CLASSES,
    "digits": tuple("0123456789"),
}

_OFFICE31_FOLDERS = {
    "official": "office31/{}/images",
    "no_images_folder": "office31/{}",
    "images_first": "office31/images/{}",
    "tllib": "office31/{}/images",
}
_OFFICEHOME_FOLDERS = {
    "official": ("OfficeHomeDataset_10072016", "Real World"),
    "underscore": ("office-home/images", "Real_World"),
    "one_word": ("officehome/OfficeHomeDataset_10072016", "RealWorld"),
    "real": ("OfficeHome", "Real"),
    "lower_case": ("office_home", "real_world"),
    "tllib": ("office-home", "Real_World"),
}
_IMAGECLEF_LISTS = {
    "official": "list/{}List.txt",
    "lists_beside": "{}List.txt",
    "numbered_folders": None,
    "tllib": "image_list/{}.txt",
}
LAYOUTS = {
    "office31": tuple(_OFFICE31_FOLDERS),
    "officehome": tuple(_OFFICEHOME_FOLDERS),
    "imageclef": tuple(_IMAGECLEF_LISTS),
    "visda2017": ("official", "tllib"),
    "digits": ("official", "own_folders"),
}


def write_benchmark(root, name, layout="official", per_class=2):
    """Write `per_class` images of each of `CLASSES[name]` for every domain, and return the data root.

    The pictures depend on the domain and the class alone, so all layouts of a set hold the same data.
    """
    if layout not in LAYOUTS[name]:
        raise ValueError(f"{name} has the layouts {LAYOUTS[name]}, not {layout!r}")
    writers = {
        "office31": _office31,
        "officehome": _officehome,
        "imageclef": _imageclef,
        "visda2017": _visda,
        "digits": _digits,
    }
    writers[name](root, layout, per_class)
    return root


def _write_list(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{name} {label}\n" for name, label in lines))


def _listed(folder, classes, relative_to):
    return [
        (image.relative_to(relative_to).as_posix(), number)
        for number, name in enumerate(classes)
        for image in sorted((folder / name).iterdir())
    ]


def _office31(root, layout, per_class):
    home = root / "office31"
    for domain in ("amazon", "dslr", "webcam"):
        folder = root / _OFFICE31_FOLDERS[layout].format(domain)
        write_classes(folder, domain, OFFICE31_CLASSES, per_class, ".jpg")
        if layout == "tllib":
            _write_list(home / "image_list" / f"{domain}.txt", _listed(folder, OFFICE31_CLASSES, home))


def _officehome(root, layout, per_class):
    wrapper, real_world = _OFFICEHOME_FOLDERS[layout]
    home = root / wrapper
    for domain, name in {
        "art": "Art",
        "clipart": "Clipart",
        "product": "Product",
        "real": real_world,
    }.items():
        folder = home / (name.lower() if layout == "lower_case" else name)
        write_classes(folder, domain, OFFICEHOME_CLASSES, per_class, ".jpg")
        if layout == "tllib":
            _write_list(home / "image_list" / f"{name}.txt", _listed(folder, OFFICEHOME_CLASSES, home))


def _imageclef(root, layout, per_class):
    home, listing = root / "imageclef", _IMAGECLEF_LISTS[layout]
    for domain in "bcip":
        lines = []
        for number in range(len(IMAGECLEF_CLASSES)):
            for copy in range(per_class):
                file = f"{len(lines):04}{'.JPEG' if domain == 'i' else '.jpg'}"
                name = f"{domain}/{file}" if listing else f"{domain}/{number}/{file}"
                (home / name).parent.mkdir(parents=True, exist_ok=True)
                picture(number, domain, copy).save(home / name)
                lines.append((name, number))
        if listing:
            _write_list(home / listing.format(domain), lines)


def _visda(root, layout, per_class):
    home = root / ("visda2017" if layout == "official" else "visda-2017")
    for domain, suffix in (("train", ".png"), ("validation", ".jpg")):
        folder = write_classes(home / domain, domain, VISDA_CLASSES, per_class, suffix)
        _write_list(folder / "image_list.txt", _listed(folder, VISDA_CLASSES, folder))
        if layout == "tllib":
            _write_list(home / "image_list" / f"{domain}.txt", _listed(folder, VISDA_CLASSES, home))


def digit_arrays(domain, train, per_class=2):
    """The 8-bit images and the digits that `write_benchmark` stores for one split of a domain."""
    size, mode = {"mnist": (28, "L"), "usps": (16, "L")}.get(domain, (32, "RGB"))
    copies = range(per_class) if train else range(per_class, 2 * per_class)
    images = [picture(digit, domain, copy, size).convert(mode) for copy in copies for digit in range(10)]
    return np.array(images), np.tile(np.arange(10, dtype=np.uint8), per_class)


def _digits(root, layout, per_class):
    for domain, write in {"mnist": _mnist, "usps": _usps, "svhn": _svhn, "syn": _syn}.items():
        folder = root if layout == "official" else root / "digits" / domain
        folder.mkdir(parents=True, exist_ok=True)
        for train in (True, False):
            write(folder, train, *digit_arrays(domain, train, per_class))


def _mnist(folder, train, images, digits):
    raw, prefix = folder / "MNIST" / "raw", "train" if train else "t10k"
    raw.mkdir(parents=True, exist_ok=True)
    for name, values in (("images-idx3", images), ("labels-idx1", digits)):
        header = struct.pack(f">{values.ndim + 1}I", 0x800 + values.ndim, *values.shape)
        (raw / f"{prefix}-{name}-ubyte").write_bytes(header + values.tobytes())


def _usps(folder, train, images, digits):
    # LIBSVM's format: classes from 1, and pixels in [-1, 1]. The half keeps the reader's truncation exact.
    scaled = (images.reshape(len(images), -1) + 0.5) / 127.5 - 1
    lines = (
        " ".join([str(digit + 1), *(f"{place}:{value:.6f}" for place, value in enumerate(row, start=1))])
        for digit, row in zip(digits, scaled, strict=True)
    )
    (folder / ("usps.bz2" if train else "usps.t.bz2")).write_bytes(bz2.compress("\n".join(lines).encode()))


def _svhn(folder, train, images, digits):
    stored = {"X": images.transpose(1, 2, 3, 0), "y": np.where(digits == 0, 10, digits)[:, None]}
    savemat(folder / f"{'train' if train else 'test'}_32x32.mat", stored)


def _syn(folder, train, images, digits):
    stored = {"X": images.transpose(1, 2, 3, 0), "y": digits[:, None]}
    savemat(folder / f"synth_{'train' if train else 'test'}_32x32.mat", stored)
