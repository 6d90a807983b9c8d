"""A sweep that began under older defaults goes on with them."""

from sweeps.spaces.definition import Arm, Definition, Setup
from sweeps.spaces.plan import Plan, lay_out


def with_stored_defaults(plan: Plan, stored: Definition) -> Plan:
    """`plan`, with the record's values wherever the user has asked for the same as then."""
    if stored.defaults_version == plan.defaults_version:
        return plan
    before = {arm.name: arm for arm in stored.arms}
    arms = tuple(_arm(arm, before[arm.name]) if arm.name in before else arm for arm in plan.arms)
    score = stored.score if (stored.score, plan.score) == ("geometry", "class_fit") else plan.score
    kept = {"arms": arms, "score": score, "defaults_version": stored.defaults_version}
    return lay_out(plan.model_copy(update=kept))


def _arm(now: Arm, then: Arm) -> Arm:
    def asked(arm: Arm) -> object:
        return arm.axes, arm.setup.model_dump(exclude={"settings"})

    def kept(setup: Setup) -> Setup:
        return setup.model_copy(update={"settings": now.setup.settings | setup.settings})

    if asked(now) != asked(then):
        return now
    paper_setting = then.paper_setting and kept(then.paper_setting)
    # Where a start is silent, it has the default.
    written = [
        {name: point[name] for name in point if point[name] != now.setup.settings[name]}
        for point in now.start
    ]
    same = len(written) == len(then.start) and all(
        new.items() <= old.items() for new, old in zip(written, then.start, strict=True)
    )
    start = then.start if same else now.start
    changes = {
        "setup": kept(then.setup),
        "paper_setting": paper_setting,
        "warmup": then.warmup,
        "start": start,
    }
    return now.model_copy(update=changes)
