"""All that defines a run: one method with one setting, on one task with one seed."""

from uda_core.inputs.prepared import PreparedTask
from uda_core.methods.registry import NamedMethod
from uda_core.settings import Strict, Value


class RunSpec(Strict):
    method: NamedMethod
    settings: dict[str, Value]
    task: PreparedTask
    seed: int = 0
    score: str = "geometry"
    """The score that decisions go by."""
    holdout: bool = True
    """Keep the source's validation split out of training."""
    evaluation_steps: tuple[int, ...]
    feature_steps: tuple[int, ...] = ()
    """Where a sample of features is kept: 0 or evaluation steps."""
    keeps_all_logits: bool = False
    """Keep every evaluation's logits, and not only the last of each result."""

    @property
    def has_own_code(self) -> bool:
        """Whether its method or its backbone is a user's."""
        backbone = self.task.input.backbone
        return bool(self.method.own or (backbone and backbone.is_own))
