"""The contract. Each check takes a maker of small trainers, and raises if the method breaks its promise."""

import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load
from torch import Tensor, nn

from uda_core.addons.registry import run_settings_class
from uda_core.contract.toy import LABELS, restored, small_trainer, toy_task
from uda_core.errors import one_line
from uda_core.methods.base import PREDICTING, TaskSize
from uda_core.methods.registry import find_method
from uda_core.models.backbones import Backbone
from uda_core.own_code import is_file_name
from uda_core.settings import Value
from uda_core.training.trainer import Trainer

NewTrainer = Callable[..., Trainer]
VARIANTS: dict[str, dict[str, Value]] = {
    "alone": {},
    "with every add-on": {
        **{"proxy": True, "confidence": 0.5},
        **{"cluster_weight": 0.5, "second_view_weight": 0.5, "averaging": 0.5},
    },
}
_LEAST_ACCURACY = 0.9
_STAGES = (0, 0.3, 0.9)


class Breach(AssertionError):
    """A method does not keep the contract."""


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Breach(otherwise)


def it_learns_an_easy_task(new_trainer: NewTrainer) -> None:
    result = new_trainer(steps=120, lr=0.05).advance(120)
    if result.diverged:
        # So high a rate is at the edge for some sound methods, DADA among them.
        result = new_trainer(steps=120, lr=0.02).advance(120)
    _require(not result.diverged, "a loss or a logged term was not finite")
    accuracy = (result.arrays["120/predictions"] == LABELS).mean()
    _require(accuracy > _LEAST_ACCURACY, f"it got {accuracy:.0%} of the target's three clusters right")


def every_parameter_is_trained(new_trainer: NewTrainer) -> None:
    trainer = new_trainer(steps=10, weight_decay=0, lr=0.1)
    parameters = {name: each for name, each in trainer.method.named_parameters() if each.requires_grad}
    before = {name: each.detach().clone() for name, each in parameters.items()}
    reached: dict[str, Tensor] = {}
    for name, parameter in parameters.items():
        parameter.register_hook(partial(reached.__setitem__, name))
    trainer.advance(10)
    for name, parameter in parameters.items():
        _require(name in reached, f"no loss reaches {name}")
        # BatchNorm cancels the bias before it.
        _require(name.endswith("bias") or not parameter.equal(before[name]), f"{name} never changes")
        _require(parameter.grad is None, f"{name} keeps a gradient after the step; end it with `descend`")


def a_step_logs_the_same_scalars_and_never_waits_for_the_device(new_trainer: NewTrainer) -> None:
    """Meta tensors hold no values, so `.item()`, `if tensor` and indexing by a mask all raise."""
    trainer = new_trainer()
    batch = trainer.batch()
    for holder in (batch, *trainer.addons):
        tensors = {name: each for name, each in vars(holder).items() if isinstance(each, Tensor)}
        moved = (name for name in tensors if not name.endswith("_rows"))
        vars(holder).update({name: tensors[name].to("meta") for name in moved})
    method = trainer.method.to("meta")
    method.optimizers = []
    steps = [method.update(replace(batch, progress=progress)) for progress in _STAGES]
    for terms in steps:
        _require(terms.keys() == steps[0].keys(), "the names of its terms change during the run")
        for name, term in terms.items():
            is_scalar = isinstance(term, Tensor) and term.is_meta and term.shape == ()
            _require(is_scalar, f"the term {name} is not a scalar tensor on the batch's device")


def a_resumed_run_equals_an_unbroken_one(new_trainer: NewTrainer) -> None:
    unbroken, trainer = (new_trainer(steps=24, evaluations=2) for _ in range(2))
    whole, evaluations = unbroken.advance(24), []
    # Before, at and after the first evaluation.
    for stop in (1, 12, 17, 24):
        trainer = restored(trainer)
        evaluations += trainer.advance(stop).evaluations
    advice = "keep state in parameters and buffers, and draw random numbers from torch alone"
    expected = load(unbroken.checkpoint())
    for name, value in load(trainer.checkpoint()).items():
        _require(value.equal(expected[name]), f"{name} differs; {advice}")
    reports = [[(each.scores, each.terms) for each in found] for found in (evaluations, whole.evaluations)]
    _require(reports[0] == reports[1], f"its scores or terms differ; {advice}")


def divergence_stops_the_run(new_trainer: NewTrainer) -> None:
    trainer = new_trainer(steps=100, lr=1e12)
    # An optimiser may have a rate of its own.
    for group in (group for each in trainer.method.optimizers for group in each.param_groups):
        group["lr_ratio"] = 1
    result = trainer.advance(100)
    _require(result.diverged and not result.evaluations, "a rate of 1e12 left all of its terms finite")


def the_encoder_and_the_classifier_predict_alone(new_trainer: NewTrainer) -> None:
    """An exported model has no other networks."""
    trainer = new_trainer()
    trainer.advance(6)
    trained, inputs = trainer.method.eval(), next(trainer.data.in_order(trainer.data.target, range(8)))
    size = TaskSize(trained.size.classes, 1, 1)
    fresh = type(trained)(trainer.settings, Backbone(nn.Identity(), inputs.shape[1]), size).eval()
    weights = {name: value for name, value in trained.state_dict().items() if name.startswith(PREDICTING)}
    fresh.load_state_dict(weights, strict=False)
    same = torch.equal(fresh.classifier(fresh.encoder(inputs)), trained.classify(inputs)[1])
    _require(same, "its predictions depend on more than the weights of `encoder` and `classifier`")


def its_search_ranges_are_valid(new_trainer: NewTrainer) -> None:
    settings_class = new_trainer().method.settings_class
    for name in settings_class.own_searchable():
        span = settings_class.search_range(name)
        assert span
        _require(span.low < span.high and (span.low > 0 or not span.log), f"{name} has no usable range")
        for end in (span.low, span.high):
            _require(not new_trainer(steps=100, **{name: end}).advance(1).diverged, f"{name}={end} diverges")


CHECKS = (
    it_learns_an_easy_task,
    every_parameter_is_trained,
    a_step_logs_the_same_scalars_and_never_waits_for_the_device,
    a_resumed_run_equals_an_unbroken_one,
    divergence_stops_the_run,
    the_encoder_and_the_classifier_predict_alone,
    its_search_ranges_are_valid,
)


def run_check(check: Callable[[NewTrainer], None], method: str, variant: str) -> None:
    check(partial(small_trainer, method, toy_task(), **VARIANTS[variant]))  # type: ignore[arg-type]


def breaches(method: str) -> Iterator[tuple[str, str | None]]:
    """Each check in words, and what went wrong if anything did. `method` is a name or a file."""
    # A file that cannot be loaded is bad input, and not a breach.
    run_settings_class(find_method(method).load())
    for check in CHECKS:
        found = (_breach(check, method, variant) for variant in VARIANTS)
        yield check.__name__.replace("_", " "), next(filter(None, found), None)


def check_method(method: str | Path) -> None:
    """For a test of your own: raises Breach, naming all that is wrong."""
    found = [f"{title}: {breach}" for title, breach in breaches(str(method)) if breach]
    _require(not found, "\n".join(found))


def _breach(check: Callable[[NewTrainer], None], method: str, variant: str) -> str | None:
    try:
        run_check(check, method, variant)
    except Breach as breach:
        return f"{variant}: {breach}"
    except (Exception, SystemExit) as error:  # A user's code can raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        own = [
            each for each in frames if is_file_name(method) and Path(each.filename).name == Path(method).name
        ]
        place = (own or frames)[-1]
        return f"{variant}: {place.filename}, line {place.lineno}: {type(error).__name__}: {one_line(error)}"
    return None
