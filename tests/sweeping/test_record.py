import json
import shutil

import pytest

from sweeps.record.store import Record
from tests.support.commands import TINY, uda_sweep
from tests.support.images import picture
from tests.support.simulation import GAMMA_SEARCH, simulated
from uda_core.addons import registry
from uda_core.addons.base import Addon
from uda_core.errors import InputError
from uda_core.settings import Strict


@pytest.fixture
def train(tmp_path, shapes, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(shapes, "data")

    def command(*words, dataset="data"):
        return uda_sweep(
            "train", "--method", "mdd", "--dataset", dataset, "--tasks", "dark:light", *TINY, *words
        )

    return command


def test_the_same_settings_and_content_resume_wherever_the_data_lies(train, tmp_path):
    assert train().status == 0
    (folder,) = (tmp_path / "runs").iterdir()
    before = Record(folder).runs
    shutil.move("data", "moved")
    assert "Resuming from 8 steps" in train("--set", "gamma=4", dataset="moved").output
    assert Record(folder).runs == before
    assert train("--set", "gamma=2", dataset="moved").status == 0
    assert len(list((tmp_path / "runs").iterdir())) == 2


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (("--set", "gamma=2", "--seeds", 2), "arms.mdd.gamma was 4.0, now 2.0"),
        (("--tasks", "light:dark", "--seeds", 2), "task list was ['dark->light'], now ['light->dark']"),
        (("--seeds", 1), "has --seeds 2"),
    ],
)
def test_another_sweep_in_the_same_folder_is_refused(train, tmp_path, words, named):
    train("--out", "out", "--seeds", 2)
    before = (tmp_path / "out/sweep.json").read_bytes()
    refused = train("--out", "out", *words)
    assert refused.status == 2
    assert named in refused.output
    assert (tmp_path / "out/sweep.json").read_bytes() == before


def test_changed_data_is_refused(train):
    train("--out", "out")
    picture(0, "light", 99).save("data/light/bar/0_0.png")
    assert "dark->light.target_data has changed" in train("--out", "out").output


def test_changed_code_is_refused_unless_accepted_and_each_run_names_its_own(train, tmp_path, monkeypatch):
    train("--out", "out")
    monkeypatch.setattr("sweeps.record.provenance.code_fingerprint", lambda *_: "edited")
    assert "--accept-code-change" in train("--out", "out", "--seeds", 2).output
    assert train("--out", "out", "--seeds", 2, "--accept-code-change").status == 0
    old, new = (run.commits[0].code for run in Record(tmp_path / "out").runs.values())
    assert (old != "edited", new) == (True, "edited")


@pytest.fixture
def new_setting(monkeypatch):
    """Call it to move on to a version in which every method has one more setting."""

    class SmoothingSettings(Strict):
        smoothing: float = 0

    class Smoothing(Addon):
        name = switch = "smoothing"
        settings_class = SmoothingSettings

    def add():
        monkeypatch.setattr(registry, "ADDONS", (*registry.ADDONS, Smoothing))
        registry.run_settings_class.cache_clear()

    yield add
    registry.run_settings_class.cache_clear()


def test_a_record_from_before_a_new_setting_resumes_while_that_has_its_default(train, new_setting, tmp_path):
    train()
    (folder,) = (tmp_path / "runs").iterdir()
    new_setting()
    assert "arms.mdd.smoothing was 0.0, now 0.1" in train("--out", folder, "--set", "smoothing=0.1").output
    assert "Resuming from 8 steps" in train("--seeds", 2).output
    assert list((tmp_path / "runs").iterdir()) == [folder]
    assert Record(folder).plan.arms[0].setup.settings["smoothing"] == 0
    assert len(Record(folder).runs) == 2
    assert uda_sweep("export", folder).status == 0


def test_a_folder_with_other_files_is_left_alone(train, tmp_path):
    assert "not a sweep" in train("--out", "data").output
    assert sorted(path.name for path in (tmp_path / "data").iterdir()) == ["dark", "light"]


def test_a_second_sweep_cannot_write_to_a_running_one(tmp_path, shapes):
    with (
        simulated(tmp_path, shapes, GAMMA_SEARCH),
        pytest.raises(InputError, match="another sweep is running"),
        simulated(tmp_path, shapes, GAMMA_SEARCH),
    ):
        pass


def test_a_record_from_a_later_version_says_to_upgrade(train, tmp_path):
    train("--out", "out")
    header = tmp_path / "out" / "sweep.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"format": 99}))
    assert "has format 99" in uda_sweep("status", "out").output


def test_a_record_holds_nothing_that_runs_code_when_opened(train, tmp_path):
    train("--out", "out")
    files = [
        path for path in (tmp_path / "out").rglob("[!.]*") if path.is_file() and path.parent.name != "tables"
    ]
    assert {path.suffix for path in files} == {".json", ".parquet", ".safetensors"}
