"""An edited method joins its record as a new arm, beside the arms of its earlier versions."""

from dataclasses import replace

from sweeps.record.provenance import code_by_arm
from sweeps.record.schema import Header
from sweeps.spaces.definition import Arm
from sweeps.spaces.plan import lay_out
from sweeps.spaces.runs import Planned


def with_versions(planned: Planned, header: Header, *, accept_code_change: bool) -> Planned:
    """The plan with the record's arms first, and with an arm for each method's latest edit."""
    plan, stored, launch = planned.plan, header.plan.arms, header.launches[-1]
    if plan.lone_search or plan.repeats_search:
        return planned
    code, arms = code_by_arm(planned), []
    latest: dict[str, str] = {}
    earlier: dict[str, str] = {}
    for arm in plan.arms:
        own = planned.own_methods.get(arm.setup.method)
        versions = [each for each in stored if own and each.name == _name(arm, each.version)]
        if own and versions:
            last = versions[-1]
            is_edited = (
                launch.own_methods.get(own.name) != own.fingerprint
                and launch.code[last.name] != code[arm.name]
            )
            # With other flags, it would be no fair comparison but another sweep.
            is_alike = (last.setup.overrides, last.setup.inputs) == (arm.setup.overrides, arm.setup.inputs)
            number = last.version + (is_edited and is_alike and not accept_code_change)
            arms += [each.model_copy(update={"retired": True}) for each in versions if each.version < number]
            earlier |= {_name(arm, at + 1): _name(arm, at) for at in range(1, number)}
            latest[arm.name] = _name(arm, number)
            arm = arm.model_copy(update={"name": latest[arm.name], "version": number})
        arms.append(arm)
    places = {arm.name: place for place, arm in enumerate(stored)}
    arms.sort(key=lambda arm: places.get(arm.name, len(places)))
    references = {name: latest.get(other, other) for name, other in plan.presentation.references.items()}
    presentation = plan.presentation.model_copy(update={"references": references | earlier})
    return replace(
        planned, plan=lay_out(plan.model_copy(update={"arms": tuple(arms), "presentation": presentation}))
    )


def _name(arm: Arm, version: int) -> str:
    return arm.name if version == 1 else f"{arm.name} v{version}"
