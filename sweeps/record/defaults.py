"""A sweep that began under older defaults goes on with them."""

from collections.abc import Collection

from sweeps.spaces.definition import Arm, Definition, Point, Setup
from sweeps.spaces.plan import Plan, lay_out
from uda_core.models.backbones import resolve_backbone

_SEARCHES_WITH_NEW_AXES = ("emixnet_search", "dada_search")
_NEW_AXES = ("column_scaling", "class_shares")


def with_stored_defaults(plan: Plan, stored: Definition, chosen: Collection[str]) -> Plan:
    """`plan`, with the record's values wherever the user asks for the same as then. `chosen` are options."""
    if stored.defaults_version == plan.defaults_version:
        return plan
    arms, before = plan.arms, {arm.name: arm for arm in stored.arms}
    if plan.presentation.space in _SEARCHES_WITH_NEW_AXES:
        arms = tuple(map(_without_new_axes, arms))
    kept = {
        "arms": tuple(_arm(arm, before[arm.name]) if arm.name in before else arm for arm in arms),
        "head_start": stored.head_start,
        "defaults_version": stored.defaults_version,
    }
    if plan.source_only and stored.source_only and _asked(plan.source_only) == _asked(stored.source_only):
        kept["source_only"] = _kept(plan.source_only, stored.source_only)
    if stored.score == "geometry" and "score" not in chosen:
        kept["score"] = stored.score
    if "leaders" not in chosen:
        kept["leaders"] = stored.leaders
    if "samples" not in chosen:
        kept["samples"] = max(plan.samples, stored.samples)
    if (stored.reduction, plan.reduction) == (6, 3) and "reduction" not in chosen:
        kept["reduction"] = stored.reduction
    return lay_out(plan.model_copy(update=kept))


def _without_new_axes(arm: Arm) -> Arm:
    def older(point: Point) -> Point:
        return {name: value for name, value in point.items() if name not in _NEW_AXES}

    axes = {name: axis for name, axis in arm.axes.items() if name not in _NEW_AXES}
    return arm.model_copy(update={"axes": axes, "start": tuple(map(older, arm.start[:1]))})


def _asked(setup: Setup) -> object:
    return setup.method, setup.recipe, setup.overrides


def _kept(now: Setup, then: Setup) -> Setup:
    # A backbone's bare name was stored without the tag of its weights.
    old = [each.backbone and resolve_backbone(each.backbone) for each in then.inputs]
    inputs = then.inputs if old == [each.backbone for each in now.inputs] else now.inputs
    return then.model_copy(update={"settings": now.settings | then.settings, "inputs": inputs})


def _arm(now: Arm, then: Arm) -> Arm:
    if (now.axes, _asked(now.setup)) != (then.axes, _asked(then.setup)):
        return now
    # Where a start is silent, it has the default.
    written = [
        {name: point[name] for name in point if point[name] != now.setup.settings[name]}
        for point in now.start
    ]
    distinct = [point for at, point in enumerate(then.start) if point not in then.start[:at]]
    same = len(written) == len(distinct) and all(
        new.items() <= old.items() for new, old in zip(written, distinct, strict=True)
    )
    changes = {
        "setup": _kept(now.setup, then.setup),
        "paper_setting": then.paper_setting and _kept(now.setup, then.paper_setting),
        "warmup": then.warmup,
        "start": then.start if same else now.start,
    }
    return now.model_copy(update=changes)
