"""The training loop. A run that is stopped and restored equals one that never was."""

import math
import time

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from uda_core.addons.registry import run_settings_class, switched_on
from uda_core.inputs.prepared import TaskData
from uda_core.methods.base import TaskSize
from uda_core.methods.step import Batch
from uda_core.models.backbones import Backbone
from uda_core.models.heads import Hidden
from uda_core.seeding import seed_torch
from uda_core.training import evaluation
from uda_core.training.batches import draw_batch
from uda_core.training.checkpoint import load_method_state, method_state, section
from uda_core.training.device import short_floats
from uda_core.training.result import Evaluation, Result
from uda_core.training.run import RunSpec
from uda_core.training.stepping import Replayer, take_step

# Looking at a loss makes the processor wait for the device, so it is done rarely.
_STEPS_BETWEEN_CHECKS = 25
# Healthy logits are in the tens. Beyond this, squared distances between them overflow.
_LARGEST_LOGIT = 1e12


class Trainer:
    def __init__(self, spec: RunSpec, device: torch.device) -> None:
        method_class, task = spec.method.load(), spec.task
        self.spec = spec
        # Seeding, waiting and counting memory all go by the current device.
        if device.index is not None:
            torch.get_device_module(device).set_device(device)
        self.settings = run_settings_class(method_class).parse(spec.settings)
        self.data = data = TaskData(task, self.settings, holdout=spec.holdout, device=device)
        self.step = 0
        self._term_sums: dict[str, Tensor] = {}

        seed_torch(device, spec.seed, task.name, "initial weights")
        backbone = task.input.trained_backbone(data.source.shape[0], task.weights)
        backbone.train_only_last(self.settings.trained_blocks)
        has_layers = not isinstance(backbone.network, nn.Identity)
        backbone.trains_compiled = self.settings.compiled and has_layers
        size = TaskSize(task.classes, len(data.training_rows), len(data.target))
        self.method = method_class(self.settings, backbone, size)
        # An add-on may give the method a loss or a network.
        self.addons = [addon(self.method, data) for addon in switched_on(dict(self.settings))]
        self.method.to(device)
        self.method.optimizers = self.method.make_optimizers()
        for group in (group for each in self.method.optimizers for group in each.param_groups):
            group.setdefault("lr_ratio", group["lr"] / self.settings.lr)
        if self.settings.bf16 and has_layers:
            self._shorten_backbones(short_floats(device))
        # On a GPU the heads cost next to nothing.
        if self.settings.bf16 and device.type == "cpu" and short_floats(device) == torch.bfloat16:
            for layer in (each for each in self.method.modules() if isinstance(each, Hidden)):
                layer.may_use_bf16 = True
        self.replayer = self._new_replayer()

    def _shorten_backbones(self, floats: torch.dtype | None) -> None:
        if floats == torch.float16:
            # Small gradients vanish in fp16 unless `descend` scales the loss. A user's step may skip that.
            if self.spec.method.own:
                return
            self.method.loss_scaler = torch.GradScaler(self.data.device.type)
        for layer in (each for each in self.method.modules() if isinstance(each, Backbone)):
            layer.trains_in = floats

    @property
    def next_evaluation(self) -> int:
        return min(step for step in self.spec.evaluation_steps if step > self.step)

    def advance(self, stop: int, seconds: float = math.inf) -> Result:
        """Train to step `stop`, ending sooner if `seconds` have passed or the run diverges."""
        if not self.step < stop <= self.settings.steps:
            raise ValueError(
                f"a run at step {self.step} of {self.settings.steps} cannot train to step {stop}"
            )
        started = time.perf_counter()
        evaluations: list[Evaluation] = []
        arrays = self._features() if self.step == 0 else {}
        kept_logits: evaluation.Arrays = {}
        while True:
            step_seconds = self._train(min(stop, self.next_evaluation), deadline=started + seconds)
            healthy = self._losses_are_finite()
            if healthy and self.step in self.spec.evaluation_steps:
                logits = evaluation.task_logits(self.method, self.data)
                healthy = all(np.abs(values).max() < _LARGEST_LOGIT for values in logits.values())
                if healthy:
                    evaluations.append(self._evaluate(logits, step_seconds))
                    arrays |= self._at_step({"predictions": evaluation.predictions(logits)})
                    arrays |= self._features()
                    earlier = kept_logits if self.spec.keeps_all_logits else {}
                    kept_logits = earlier | self._at_step(logits)
            elapsed = time.perf_counter() - started
            if not healthy or self.step == stop or elapsed >= seconds:
                return Result(self.step, not healthy, elapsed, evaluations, arrays | kept_logits)

    def batch(self) -> Batch:
        """Draw the next step's batch, and let the add-ons prepare for it."""
        batch, random = draw_batch(self.data, self.settings, self.spec.seed, self.step)
        for addon in self.addons:
            addon.before_step(batch, self.step, random)
        return batch

    def checkpoint(self) -> bytes:
        """Safetensors. A finished run's holds no optimiser state."""
        state = method_state(self.method, with_optimizers=self.step < self.settings.steps)
        for part, tensors in self._own_state().items():
            state |= {f"{part}/{name}": value for name, value in tensors.items()}
        state |= self.data.target_scaler.state_dict(prefix="scaler/")
        state["step"] = torch.tensor(self.step)
        return save(
            {name: value.cpu().clone(memory_format=torch.contiguous_format) for name, value in state.items()}
        )

    def restore(self, checkpoint: bytes) -> None:
        state = load(checkpoint)
        load_method_state(self.method, state)
        for part, tensors in self._own_state().items():
            tensors.clear()
            tensors |= {name: value.to(self.data.device) for name, value in section(state, part).items()}
        self.step = int(state["step"])
        self.replayer = self._new_replayer()

    def _new_replayer(self) -> Replayer | None:
        """A user's code is never replayed, since its Python might do something else at each step."""
        # Replaying a scaled loss has not been tried on a GPU.
        is_plain = self.method.steps_are_alike and not self.method.loss_scaler.is_enabled()
        replays = self.data.device.type == "cuda" and is_plain and not self.spec.has_own_code
        return Replayer(self.method, self.addons, self.data.device) if replays else None

    def _own_state(self) -> dict[str, dict[str, Tensor]]:
        return {"terms": self._term_sums} | {addon.name: addon.state for addon in self.addons}

    def _train(self, stop: int, deadline: float) -> float:
        """Take at least one step towards `stop`, and return the mean time of a step."""
        started, first = time.perf_counter(), self.step
        while True:
            self._take_step()
            if self.step == stop or time.perf_counter() >= deadline:
                break
            if self.step % _STEPS_BETWEEN_CHECKS == 0 and not self._losses_are_finite():
                break
        torch.get_device_module(self.data.device).synchronize()
        return (time.perf_counter() - started) / (self.step - first)

    def _take_step(self) -> None:
        batch = self.batch()
        seed_torch(self.data.device, self.spec.seed, self.spec.task.name, "method", self.step)
        terms = self.replayer.step(batch) if self.replayer else take_step(self.method, batch)
        for name, value in terms.items():
            self._term_sums[name] = self._term_sums.get(name, 0) + value
        self.step += 1
        for addon in self.addons:
            addon.after_step(self.step)

    def _losses_are_finite(self) -> bool:
        return bool(torch.stack(list(self._term_sums.values())).isfinite().all())

    def _evaluate(self, logits: evaluation.Arrays, step_seconds: float) -> Evaluation:
        steps = self.step - max((step for step in self.spec.evaluation_steps if step < self.step), default=0)
        terms = {name: float(total) / steps for name, total in sorted(self._term_sums.items())}
        self._term_sums = {}
        scores = evaluation.label_free_scores(logits, self.data, self.spec.score)
        return Evaluation(step=self.step, scores=scores, terms=terms, step_seconds=step_seconds)

    def _features(self) -> evaluation.Arrays:
        wanted = self.step in self.spec.feature_steps
        return self._at_step(evaluation.sampled_features(self.method, self.data)) if wanted else {}

    def _at_step(self, arrays: evaluation.Arrays) -> evaluation.Arrays:
        return {f"{self.step}/{name}": values for name, values in arrays.items()}
