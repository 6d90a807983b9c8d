"""One piece of MDD training, described once for us and for every peer."""

from dataclasses import dataclass, field
from pathlib import Path

from uda_core.datasets.dataset import Dataset
from uda_core.inputs.kinds import choose_input, create_input
from uda_core.inputs.prepare import prepare_tasks
from uda_core.inputs.spec import BackboneChoice
from uda_core.methods.registry import find_method
from uda_core.settings import Crop, Value
from uda_core.training.device import local_extractor
from uda_core.training.run import RunSpec

BATCH = 32
WARP = 0.5


@dataclass(frozen=True)
class Job:
    folder: Path
    backbone: str
    """`lenet`, `resnet50`, or `table` for cached features. If `pretrained`, any timm model."""
    width: int
    """Of the bottleneck and of the heads."""
    crop: Crop = "none"
    device: str = "cpu"
    side: int = 224
    """Of the crops that ResNet-50 sees."""
    steps: int = 1_000_000
    tuned: dict[str, float] = field(default_factory=lambda: {"lr": 0.004, "gamma": 4, "eta0": 0.1})
    pretrained: bool = False
    """As the MDD paper trains: from ImageNet's weights, and with small ones in the heads."""

    @property
    def backbone_lr_ratio(self) -> float:
        return 1 if self.backbone == "lenet" else 0.1

    @property
    def settings(self) -> dict[str, Value]:
        return {
            "steps": self.steps,
            "batch_size": BATCH,
            "bottleneck": self.width,
            "head_width": self.width,
            "small_head_weights": self.pretrained,
            "backbone_lr_ratio": self.backbone_lr_ratio,
            "crop": self.crop,
            "warp": WARP,
            **self.tuned,
        }

    def run(self, method: str = "mdd", **changes: Value) -> RunSpec:
        """Our run of the job, with its data prepared. Another method takes the settings that it has."""
        (task,) = Dataset(str(self.folder)).tasks("source:target")
        spec = choose_input(
            task, BackboneChoice(name=self.backbone, pretrained=self.pretrained, image_size=self.side)
        )
        (prepared,) = prepare_tasks([(task, create_input(spec, task.columns))], local_extractor)
        known = find_method(method).load().settings_class.model_fields
        settings = {name: value for name, value in self.settings.items() if name in known} | changes
        return RunSpec(
            method=find_method(method), settings=settings, task=prepared, evaluation_steps=(self.steps,)
        )
