from unittest.mock import Mock

import pytest

from sweeps.execution import placing
from sweeps.execution.forecast import runs_to_measure
from sweeps.execution.resources import Allocation, Limits, Machines, allocate
from sweeps.execution.startup import isolate_ray
from sweeps.spaces.planning import make_plan
from sweeps.spaces.schema import Space
from tests.support.simulation import simulated
from uda_core.errors import InputError

GIB = 1 << 30
LAPTOP, TWO_GPUS = [Machines(16, 0)], [Machines(16, 2)]
CLOUD = [Machines(0, 0), Machines(4, 1, count=3)]


@pytest.fixture
def allocation(shapes):
    def allocated(backbone, machines, limits, memory=None, seeds=50):
        space = {"method": "mdd", "dataset": str(shapes), "backbone": backbone, "seeds": seeds}
        found = allocate(make_plan("mdd", Space.parse(space)).plan, limits, machines, memory)
        return found.places(machines), found.threads, found.gpu_share

    return allocated


@pytest.mark.parametrize(
    ("backbone", "machines", "limits", "expected"),
    [
        ("lenet", LAPTOP, Limits(), (16, 1, 0)),
        ("test_resnet", LAPTOP, Limits(), (1, 16, 0)),
        ("test_resnet", LAPTOP, Limits(max_concurrent=4), (4, 4, 0)),
        ("lenet", TWO_GPUS, Limits(trials_per_gpu=6), (12, 1, 0.1666)),
        ("lenet", CLOUD, Limits(trials_per_gpu=8), (12, 1, 0.25)),
    ],
)
def test_cores_and_gpus_are_shared_out(allocation, backbone, machines, limits, expected):
    assert allocation(backbone, machines, limits) == expected


def test_runs_are_spread_over_gpus_before_they_are_stacked(allocation):
    assert allocation("lenet", TWO_GPUS, Limits(trials_per_gpu=6, max_concurrent=2)) == (2, 1, 1)
    assert allocation("lenet", TWO_GPUS, Limits(trials_per_gpu=6), seeds=2) == (4, 1, 0.5)


@pytest.mark.parametrize(("peak", "share"), [(20, 1), (6, 0.5), (0.1, 0.125)])
def test_measured_memory_decides_the_share_unless_the_user_does(allocation, peak, share):
    memory = (peak * GIB, 24 * GIB)
    assert allocation("lenet", TWO_GPUS, Limits(), memory)[2] == share
    assert allocation("lenet", TWO_GPUS, Limits(trials_per_gpu=4), memory)[2] == 0.25


@pytest.mark.parametrize(
    ("machines", "limits", "message"),
    [(LAPTOP, Limits(trials_per_gpu=2), "there is no GPU"), (CLOUD[:1], Limits(), "no node with a free CPU")],
)
def test_what_can_never_be_met_is_refused(allocation, machines, limits, message):
    with pytest.raises(InputError, match=message):
        allocation("lenet", machines, limits)


def test_fine_tuning_on_a_cluster_with_no_gpu_in_sight_is_warned_of(monkeypatch):
    isolate_ray()
    monkeypatch.setattr("sweeps.execution.cluster.possible_machines", lambda: LAPTOP)
    monkeypatch.setattr(placing, "fine_tunes", lambda _: True)
    monkeypatch.setattr(placing, "prepare_plan", lambda *_: None)
    monkeypatch.setattr(placing.log, "warning", (said := []).append)
    placing.prepare_data(Mock(), Limits(address="auto"))
    assert "there is no GPU" in said[0] and "start one first" in said[0]


def test_runs_that_share_a_gpu_are_no_faster_than_one():
    assert Allocation(50, 1, runs_per_gpu=6).speed(TWO_GPUS) == 2
    assert Allocation(50, 1).speed(LAPTOP) == 16


def test_every_kind_of_arm_is_probed_on_a_gpu(tmp_path, shapes):
    grid = {"method": ["dan", "dann", "mdd"], "proxy": [False, True], "lr": [0.1, 0.2]}
    with simulated(tmp_path, shapes, {"grid": grid}) as simulation:
        probed = runs_to_measure(simulation.coordinator, on_a_gpu=True)
    assert len(probed) == len({(each.method.name, each.settings["proxy"]) for each in probed}) == 6
