"""Every Python example in the docs runs as it is written."""

import subprocess
import sys

import pytest

from tests.support.commands import TINY, uda_sweep
from tests.support.images import write_classes
from tests.support.manual import DOCS, python_blocks

PAGES = [*sorted(DOCS.glob("*.md")), *sorted(DOCS.parent.glob("*.md"))]


@pytest.mark.parametrize("page", [page for page in PAGES if python_blocks(page)], ids=lambda page: page.name)
def test_a_pages_examples_run_one_after_another(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Tune keeps its results in the home folder.
    monkeypatch.setenv("HOME", str(tmp_path))
    # What the README's own-data commands leave.
    write_classes(tmp_path / "my_data/catalogue", "catalogue")
    write_classes(tmp_path / "my_data/photos", "photos", classes=[""])
    assert (
        uda_sweep("train", "--method", "dan", "--dataset", "my_data", *TINY, "--out", "runs/mine").status == 0
    )
    assert uda_sweep("export", "runs/mine", "--onnx").status == 0
    (tmp_path / "examples.py").write_text("\n".join(python_blocks(page)))
    finished = subprocess.run([sys.executable, "examples.py"], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
