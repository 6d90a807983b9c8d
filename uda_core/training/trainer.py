"""The training loop. A run that is stopped and restored equals one that never was."""

import math
import time
from dataclasses import replace

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from uda_core.data.batches import TaskData
from uda_core.data.cache import cache_file
from uda_core.methods.base import TaskSize
from uda_core.methods.registry import find_method
from uda_core.methods.step import Batch
from uda_core.models.backbones import Backbone, build_backbone
from uda_core.models.heads import Hidden
from uda_core.seeding import seed_torch
from uda_core.training import evaluation
from uda_core.training.averaging import WeightAverage
from uda_core.training.checkpoint import load_method_state, method_state, section
from uda_core.training.clusters import Clusters
from uda_core.training.machine import has_fast_bf16
from uda_core.training.run import Evaluation, Progress, RunSpec

# Looking at a loss makes the processor wait for the device, so it is done rarely.
_STEPS_BETWEEN_CHECKS = 25
# Healthy logits are in the tens. Beyond this, squared distances between them overflow.
_LARGEST_LOGIT = 1e12


class Trainer:
    def __init__(self, spec: RunSpec, device: torch.device) -> None:
        method_class = spec.own_method.load() if spec.own_method else find_method(spec.method)
        self.spec = spec
        self.settings = method_class.settings_class.parse(spec.settings)
        self.data = TaskData(spec.task, holdout=spec.holdout, device=device)
        self.step = 0
        self._term_sums: dict[str, Tensor] = {}

        in_bf16 = self.settings.bf16 and has_fast_bf16(device)
        seed_torch(device, spec.seed, spec.task.name, "initial weights")
        if spec.task.backbone.frozen:
            backbone = Backbone(nn.Identity(), self.data.source.shape[0])
        else:
            backbone = build_backbone(
                spec.task.backbone, cache_file(spec.task.weights) if spec.task.weights else None
            )
            backbone.trains_in_bf16 = in_bf16
        size = TaskSize(spec.task.classes, len(self.data.training_rows), len(self.data.target))
        self.method = method_class(self.settings, backbone, size, device)
        for layer in self.method.modules():
            if isinstance(layer, Hidden):
                # On a GPU the heads cost next to nothing.
                layer.may_use_bf16 = in_bf16 and device.type == "cpu"
        self._clusters = Clusters(self.data) if self.settings.cluster_weight else None
        self._average = WeightAverage(self.settings.steps, self.settings.averaging)

    @property
    def next_evaluation(self) -> int:
        return min(step for step in self.spec.evaluation_steps if step > self.step)

    def advance(self, stop: int, seconds: float = math.inf) -> Progress:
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
                    arrays |= (
                        self._at_step({"predictions": evaluation.predictions(logits)}) | self._features()
                    )
                    earlier = kept_logits if self.spec.keeps_all_logits else {}
                    kept_logits = earlier | self._at_step(logits)
            elapsed = time.perf_counter() - started
            if not healthy or self.step == stop or elapsed >= seconds:
                return Progress(self.step, not healthy, elapsed, evaluations, arrays | kept_logits)

    def batch(self) -> Batch:
        """What the next step trains on."""
        batch = self.data.batch(self.settings, self.spec.seed, self.step)
        if self._clusters:
            return replace(
                batch, cluster_labels=self._clusters.labels(self.method, batch.target_rows, self.step)
            )
        return batch

    def checkpoint(self) -> bytes:
        """Safetensors. A finished run's holds no optimiser state."""
        state = method_state(self.method, with_optimizers=self.step < self.settings.steps)
        for part, tensors in self._own_state().items():
            state |= {f"{part}/{name}": value for name, value in tensors.items()}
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

    def _own_state(self) -> dict[str, dict[str, Tensor]]:
        clusters = self._clusters.state if self._clusters else {}
        return {"terms": self._term_sums, "average": self._average.state, "clusters": clusters}

    def _train(self, stop: int, deadline: float) -> float:
        """Take at least one step towards `stop`, and return the mean time of a step."""
        started, first = time.perf_counter(), self.step
        while True:
            self._take_step()
            if self.step == stop or time.perf_counter() >= deadline:
                break
            if self.step % _STEPS_BETWEEN_CHECKS == 0 and not self._losses_are_finite():
                break
        if self.data.device.type == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - started) / (self.step - first)

    def _take_step(self) -> None:
        batch = self.batch()
        rate = self.settings.lr * (1 + self.settings.lr_decay * batch.progress) ** -0.75
        for optimizer in self.method.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate * group["lr_ratio"]
        seed_torch(self.data.device, self.spec.seed, self.spec.task.name, "method", self.step)
        for name, value in self.method.update(batch).items():
            self._term_sums[name] = self._term_sums.get(name, 0) + value.detach()
        self.step += 1
        self._average.follow(self.method, self.step)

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
