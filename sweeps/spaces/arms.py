"""Resolving a space's arms: their inputs, settings, axes and references."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Literal, get_args, get_origin

from sweeps.spaces.definition import SOURCE_ONLY, Arm, Axis, Point, Setup
from sweeps.spaces.schema import OWN_SETTINGS, Options, Space, Written, WrittenArm, WrittenRange
from uda_core.addons.base import Addon
from uda_core.addons.registry import run_settings_class, switched_on, warmup_share
from uda_core.datasets.task import Task
from uda_core.errors import InputError, unknown
from uda_core.inputs.kinds import choose_input, create_input
from uda_core.inputs.spec import BackboneChoice, InputSpec, Mode
from uda_core.methods.own import method_name
from uda_core.methods.registry import NamedMethod
from uda_core.recipes import Recipe, resolve_settings
from uda_core.settings import Settings, Value

log = logging.getLogger(__name__)
# References take only these settings from the sweep, so a poor `--set lr=` cannot weaken them.
_PROTOCOL = ("steps", "batch_size", "crop", "warp", "averaging")


@dataclass(frozen=True)
class ArmResolver:
    space: Space
    assigned: Written
    """Method settings from the command line."""
    dataset: str
    tasks: Sequence[Task]
    methods: Mapping[str, NamedMethod]
    _inputs: dict[BackboneChoice, tuple[InputSpec, ...]] = field(default_factory=dict)

    def arms(self) -> tuple[Arm, ...]:
        written = self.space.written_arms
        known = {name for arm in written for name in self._settings_class(arm).model_fields}
        for name in (*self.space.set, *self.space.search.keys() - {OWN_SETTINGS}, *self.assigned):
            if name not in known:
                raise unknown("setting", name, sorted(known | Options.model_fields.keys()))
        arms = tuple(self._arm(arm) for arm in written)
        searched = (
            {name for arm in arms for name in arm.axes} | self.space.search.keys() | self.assigned.keys()
        )
        if stray := [name for point in self.space.start for name in point if name not in searched]:
            raise InputError(f"start: {stray[0]!r} is not searched")
        return arms

    def source_only(self, arms: tuple[Arm, ...]) -> Setup | None:
        """The baseline of a search, which trains for as long as the longest arm."""
        has_one = any(arm.name == SOURCE_ONLY or _never_adapts(arm) for arm in arms)
        if has_one or not any(arm.axes for arm in arms):
            return None
        written = self._protocol() | {"steps": max(arm.setup.steps for arm in arms)}
        return self._setup(SOURCE_ONLY, arms[0].setup.inputs, self.space.recipe, written)

    def mode(self, inputs: Sequence[InputSpec]) -> Mode:
        return create_input(inputs[0], self.tasks[0].columns).mode

    def _method(self, arm: WrittenArm) -> NamedMethod:
        return self.methods[method_name(str(arm.method or self.space.method))]

    def _settings_class(self, arm: WrittenArm) -> type[Settings]:
        return run_settings_class(self._method(arm).load())

    def _inputs_of(self, arm: WrittenArm) -> tuple[InputSpec, ...]:
        space = self.space
        wanted = BackboneChoice(
            name=arm.backbone or space.backbone,
            frozen=space.frozen if arm.frozen is None else arm.frozen,
            pretrained=space.pretrained,
            image_size=space.image_size,
        )
        if wanted not in self._inputs:
            inputs = tuple(choose_input(task, wanted) for task in self.tasks)
            if wanted.name and not inputs[0].backbone:
                log.warning(
                    f"{wanted.name} is not used, as it takes images; a table's backbone is a .py file"
                )
            self._inputs[wanted] = inputs if len(set(inputs)) > 1 else inputs[:1]
        return self._inputs[wanted]

    def _protocol(self) -> Written:
        return {name: value for name, value in (self.space.set | self.assigned).items() if name in _PROTOCOL}

    def _setup(self, name: str, inputs: tuple[InputSpec, ...], recipe: Recipe, written: Written) -> Setup:
        method, mode = self.methods[name], self.mode(inputs)
        found = resolve_settings(method, recipe=recipe, dataset=self.dataset, mode=mode, overrides=written)
        overrides = {key: getattr(found, key) for key in written}
        return Setup(method=name, recipe=recipe, overrides=overrides, settings=dict(found), inputs=inputs)

    def _arm(self, arm: WrittenArm) -> Arm:
        schema = self._settings_class(arm)

        def applicable(written: Written) -> Written:
            return {name: value for name, value in written.items() if name in schema.model_fields}

        if clash := arm.set.keys() & self.assigned.keys():
            raise InputError(
                f"{min(clash)} cannot be set for the whole sweep: it defines the arm {arm.name!r}"
            )
        for level in (self.space, arm):
            if both := level.set.keys() & level.search.keys():
                raise InputError(f"{min(both)} is both set and searched")
        fixed = applicable(self.space.set) | arm.set | applicable(self.assigned)
        setup = self._setup(self._method(arm).name, self._inputs_of(arm), self.space.recipe, fixed)

        # A value from the arm or the command line pins a setting that the space would search.
        searched = applicable(self.space.search) | arm.search
        if OWN_SETTINGS in self.space.search | arm.search:
            searched.pop(OWN_SETTINGS, None)
            own = self._method(arm).load().settings_class.own_searchable()
            searched |= {name: "" for name in own if name not in searched | fixed}
        pinned = arm.set.keys() | self.assigned.keys()
        axes = {}
        for name in (name for name in searched if name not in pinned):
            choices = self._allowed_choices(name, setup, schema) if _is_default(searched[name]) else []
            # A setting that the input leaves one choice of has nothing to search.
            if len(choices) != 1:
                axes[name] = _axis(name, choices or searched[name], setup, schema)
        if not axes:
            return Arm(name=arm.name, setup=setup, axes={})
        return self._searched_arm(arm, setup, axes, fixed)

    def _allowed_choices(self, name: str, setup: Setup, schema: type[Settings]) -> list[Value]:
        """Those that suit the input. Empty if the setting is not a choice among words."""
        kind = schema.model_fields[name].annotation if name in schema.model_fields else None
        allowed = []
        for choice in get_args(kind) if get_origin(kind) is Literal else ():
            with suppress(InputError):
                self._setup(setup.method, setup.inputs, setup.recipe, setup.overrides | {name: choice})
                allowed.append(choice)
        return allowed

    def _searched_arm(self, arm: WrittenArm, setup: Setup, axes: dict[str, Axis], fixed: Written) -> Arm:
        method, inputs, schema = setup.method, setup.inputs, self._settings_class(arm)
        points = [_start(point, axes, setup, schema) for point in self.space.start]
        start = tuple(point for at, point in enumerate(points) if point and point not in points[:at])
        paper = self._setup(method, inputs, "paper", arm.set | self._protocol() | {"steps": setup.steps})
        # Resolving these also refuses an axis that the input does not allow.
        ends = ({name: end} for name, axis in axes.items() for end in axis.choices or (axis.low, axis.high))
        extremes = (self._setup(method, inputs, self.space.recipe, fixed | end).settings for end in ends)
        warmup = max(warmup_share(schema.parse(each)) for each in extremes)
        found = Arm(name=arm.name, setup=setup, axes=axes, start=start, paper_setting=paper, warmup=warmup)
        # Among several arms the paper's setting has no row of its own, so it runs only if it can win.
        if len(self.space.written_arms) == 1 or found.paper_point:
            return found
        return found.model_copy(update={"paper_setting": None})


def _never_adapts(arm: Arm) -> bool:
    settings = arm.setup.settings
    searches_input = bool(arm.axes.keys() & {"column_scaling", "class_shares"})
    adapts_input = (
        settings["column_scaling"] in ("domain", "ranks") or settings["class_shares"] == "estimated"
    )
    adapts = searches_input or adapts_input or any(addon.adapts for addon in possible_addons(arm))
    return arm.setup.method == SOURCE_ONLY and not adapts


def possible_addons(arm: Arm) -> list[type[Addon]]:
    """Those that are on in the arm or its paper's setting, or that its search may switch on."""
    paper = arm.paper_setting.settings if arm.paper_setting else {}
    return switched_on({**arm.setup.settings, **arm.axes}) + switched_on(paper)


def _typed(name: str, written: object, setup: Setup, schema: type[Settings]) -> Value:
    value: Value = getattr(schema.parse(setup.settings | {name: written}), name)
    return value


def _is_default(written: object) -> bool:
    return str(written).lower() in ("", "default")


def _axis(name: str, written: object, setup: Setup, schema: type[Settings]) -> Axis:
    if name not in schema.model_fields:
        raise unknown(f"{setup.method} setting", name, schema.model_fields)
    if name == "steps":
        raise InputError("search: steps cannot be searched, because candidates are compared at equal steps")
    if isinstance(written, list) and written:
        return Axis(choices=tuple(dict.fromkeys(_typed(name, choice, setup, schema) for choice in written)))

    how = "write {low: 1, high: 10} for a range or [1, 2, 5] for choices"
    if _is_default(written) and (own := schema.search_range(name)):
        written = asdict(own)
    kind = schema.model_fields[name].annotation
    if not isinstance(written, dict) or kind not in (int, float):
        raise InputError(f"search.{name}: {how if kind in (int, float) else 'list its choices in brackets'}")
    try:
        span = WrittenRange.parse(written)
    except InputError as error:
        raise InputError(f"search.{name}: {error}") from None
    for end in (span.low, span.high):
        _typed(name, end, setup, schema)
    if span.low >= span.high:
        raise InputError(f"search.{name}: low ({span.low:g}) should be less than high ({span.high:g})")
    if span.log and span.low <= 0:
        raise InputError(f"search.{name}: a log range should start above 0")
    return Axis(low=span.low, high=span.high, log=span.log, integer=kind is int)


def _start(written: Written, axes: dict[str, Axis], setup: Setup, schema: type[Settings]) -> Point:
    point = {name: _typed(name, value, setup, schema) for name, value in written.items() if name in axes}
    for name, value in point.items():
        if value not in axes[name]:
            raise InputError(f"start: {name} = {value} is outside its search, {axes[name]}")
    # An axis that the point leaves out keeps the recipe's value, or is sampled if that is out of range.
    usual = {name: setup.settings[name] for name, axis in axes.items() if setup.settings[name] in axis}
    return usual | point
