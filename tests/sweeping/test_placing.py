"""Which sweeps are worth starting Ray for."""

from contextlib import suppress
from unittest.mock import Mock

import pytest

from sweeps.execution import placing
from sweeps.execution.resources import Limits
from tests.support.manual import python_blocks
from tests.support.simulation import simulated
from uda_core.training.cost import Cost


class RayStarts(Exception):
    pass


@pytest.mark.parametrize(
    ("seconds", "cores", "limits", "is_own", "on_ray"),
    [
        (15, 2, Limits(), False, False),
        (15, 16, Limits(), False, True),
        (30, 2, Limits(), False, True),
        (30, 1, Limits(), False, True),
        (1, 2, Limits(max_concurrent=2), False, True),
        (1, 2, Limits(), True, True),
    ],
)
def test_a_sweep_that_would_end_before_ray_paid_trains_here(
    tmp_path, shapes, monkeypatch, seconds, cores, limits, is_own, on_ray
):
    (own := tmp_path / "coral.py").write_text(python_blocks("extending.md")[0])
    monkeypatch.setattr(placing, "local_cores", lambda: cores)
    monkeypatch.setattr(placing, "working_gpus", tuple)
    monkeypatch.setattr(placing, "_costs_here", lambda *_: [Cost(seconds / (20 * 40), 1, None)])
    monkeypatch.setattr(placing, "local_ray", Mock(side_effect=RayStarts))
    space = {"method": str(own) if is_own else "dan", "seeds": 20}
    with simulated(tmp_path / "out", shapes, space) as simulation, suppress(RayStarts):
        monkeypatch.setattr(placing, "run_inline", Mock(side_effect=lambda *_, **__: simulation.run()))
        placing.run_on_ray(simulation.coordinator, limits, lambda _: None)
    assert (placing.local_ray.called, placing.run_inline.called) == (on_ray, not on_ray)


def test_ray_takes_the_rest_of_a_sweep_that_is_longer_than_forecast(tmp_path, shapes, monkeypatch):
    monkeypatch.setattr(placing, "working_gpus", tuple)
    monkeypatch.setattr(placing, "_costs_here", lambda *_: [Cost(0, 1, None)])
    monkeypatch.setattr(placing, "_RAY_SECONDS", 0.01)
    monkeypatch.setattr(placing, "local_ray", Mock(side_effect=RayStarts))
    with simulated(tmp_path, shapes, {"method": "dan", "seeds": 5}) as simulation, pytest.raises(RayStarts):
        placing.run_on_ray(simulation.coordinator, Limits(), lambda _: None)
    assert 1 <= sum(map(simulation.record.is_done, simulation.record.runs.values())) < 5
