"""The code fingerprint changes when, and only when, code that the run uses does."""

import shutil

import pytest

from uda_core.addons.proxy import Proxy
from uda_core.inputs.pixels import PixelInput
from uda_core.methods.emixnet import EMixNet
from uda_core.training import fingerprint

RUN = (EMixNet, Proxy, PixelInput)


@pytest.fixture
def edit(tmp_path, monkeypatch):
    shutil.copytree(
        fingerprint._ROOT / "uda_core", tmp_path / "uda_core", ignore=shutil.ignore_patterns("*.pyc")
    )
    monkeypatch.setattr(fingerprint, "_ROOT", tmp_path)

    def append(file, text):
        path = tmp_path / "uda_core" / file
        path.write_text(path.read_text() + text)

    return append


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        *((file, True) for file in ("methods/mdd.py", "losses/mixing.py", "addons/proxy.py", "settings.py")),
        *((file, True) for file in ("inputs/prepare.py", "inputs/augment.py", "datasets/images.py")),
        *((file, True) for file in ("training/evaluation.py", "selection/scores.py", "datasets/splits.py")),
        *(
            (file, False)
            for file in ("methods/dada.py", "losses/mmd.py", "addons/clusters.py", "inputs/table.py")
        ),
        *((file, False) for file in ("export/model.py", "datasets/lists.py", "methods/registry.py")),
    ],
)
def test_only_the_runs_own_code_counts(edit, file, counts):
    before = fingerprint.code_fingerprint(RUN)
    edit(file, '\n# A comment.\n"""A docstring."""\n')
    assert fingerprint.code_fingerprint(RUN) == before
    edit(file, "CHANGED = 1\n")
    assert (fingerprint.code_fingerprint(RUN) != before) == counts


def test_a_users_file_counts_with_what_it_imports(edit):
    source = "from uda_core.losses import mmd\n"
    before = fingerprint.code_fingerprint((), source)
    assert fingerprint.code_fingerprint((), source + "# A comment.") == before
    assert fingerprint.code_fingerprint((), source + "x = 1") != before
    edit("losses/mmd.py", "CHANGED = 1\n")
    assert fingerprint.code_fingerprint((), source) != before
