"""Generated images that a small model can learn in a few steps."""

import zlib

import numpy as np
from PIL import Image

CLASSES = ("bar", "block", "cross")


def picture(class_number, domain, copy, size=32):
    """Noisy stripes whose direction and width tell the class, at a brightness that tells the domain."""
    random = np.random.default_rng([class_number, zlib.crc32(domain.encode()), copy])
    rows, columns = np.mgrid[:size, :size]
    wave = (rows, columns, rows + columns)[class_number % 3] * (0.5 + 0.3 * (class_number // 3))
    grey = 80 + zlib.crc32(domain.encode()) % 90 + 60 * np.sin(wave)
    return Image.fromarray(
        (grey[..., None] + random.normal(0, 25, (size, size, 3))).clip(0, 255).astype(np.uint8)
    )


def write_classes(folder, domain, classes=CLASSES, per_class=12, suffix=".png"):
    for number, name in enumerate(classes):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for copy in range(per_class):
            picture(number, domain, copy).save(folder / name / f"{number}_{copy}{suffix}")
    return folder


def write_domains(root, domains, **options):
    for domain in domains:
        write_classes(root / domain, domain, **options)
    return root


def touch(folder, *names):
    """Files that differ from each other, for tests that never decode them."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(ascii(name))
    return folder
