"""Settings that every method has. Each field gives its type, default, valid range and search range."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from uda_core.errors import invalid, unknown

Value = bool | int | float | str
# Early labels are poor, and a model that learns them goes on to confirm them.
SELF_TRAINING_START = 0.15


class Strict(BaseModel):
    """An immutable model that refuses unknown keys, naming the nearest known one."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(str(unknown("key", str(key), cls.model_fields)))
        return given

    @classmethod
    def parse(cls, given: object) -> Self:
        """Validate what a user wrote; text such as "1e-3" or "true" takes the field's type."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise invalid(error) from None


@dataclass(frozen=True)
class Search:
    """The range that is searched when a space names a setting without giving one."""

    low: float
    high: float
    log: bool = False


# Named so that a method can change the default and keep the rest.
Steps = Annotated[int, Field(ge=1, le=10_000_000, description="Training steps in a run.")]
BatchSize = Annotated[int, Field(ge=2, le=4096, description="Rows a step, from each domain.")]
LearningRate = Annotated[
    float, Field(gt=0, description="First learning rate of new layers."), Search(0.002, 0.05, log=True)
]
RateDecay = Annotated[float, Field(ge=0, description="The rate falls as (1 + lr_decay × progress)^-0.75.")]
WeightDecay = Annotated[float, Field(ge=0, description="SGD's weight decay."), Search(1e-4, 3e-3, log=True)]
Bottleneck = Annotated[
    int, Field(ge=0, le=16384, description="Width of the layer after the backbone; 0 for none.")
]
Crop = Annotated[
    Literal["resized", "random", "center", "jitter", "none"],
    Field(description="A crop and a flip of training images; `jitter` warps them and never flips."),
]
UseProxy = Annotated[bool, Field(description="Add E-MixNet's proxy of the combined risk.")]


class Settings(Strict):
    steps: Steps = 10_000
    batch_size: BatchSize = 32
    lr: LearningRate = 0.01
    backbone_lr_ratio: float = Field(default=0.1, ge=0)
    """The backbone's learning rate, as a share of `lr`."""
    lr_decay: RateDecay = 10
    momentum: float = Field(default=0.9, gt=0, lt=1)
    """SGD's Nesterov momentum."""
    weight_decay: WeightDecay = 5e-4
    bottleneck: Bottleneck = 256
    crop: Crop = "resized"
    warp: Annotated[float, Search(0.2, 1.2)] = Field(default=1, ge=0, le=2)
    """How far `crop=jitter` shifts, zooms and shears."""
    bf16: bool = True
    """Train the backbone and wide layers in bfloat16, on hardware that has it."""

    proxy: UseProxy = False
    proxy_weight: Annotated[float, Search(0.1, 10, log=True)] = Field(default=1, ge=0)
    """Weight of the proxy."""
    proxy_loss: Literal["mse", "mse_class_mean", "cross_entropy"] = "mse"
    """The proxy's loss; `mse` sums over classes."""
    proxy_pool: Literal["joint", "target"] = "joint"
    """Mix source and confident target rows, or confident target rows alone."""
    proxy_mix: Literal["emixup", "other_class", "mixup", "none"] = "emixup"
    """A row's partner: from its least likely class, from any other class, any row, or none."""
    alpha: Annotated[float, Search(0.5, 0.95)] = Field(default=0.6, ge=0, le=1)
    """α, a row's own share of its mixture."""
    confidence: Annotated[float, Search(0.6, 0.99)] = Field(default=0.9, ge=0, le=1)
    """The least probability at which a target row joins the proxy's pool, or labels its second view."""

    # Beyond the papers.
    second_view_weight: Annotated[float, Search(0.2, 3, log=True)] = Field(default=0, ge=0)
    """Weight of giving a harder view of each confident target row the same label."""
    cluster_weight: Annotated[float, Search(0.1, 3, log=True)] = Field(default=0, ge=0)
    """Weight of labels from the target's clusters. It needs frozen features or a table."""
    averaging: float = Field(default=0, ge=0, le=1)
    """The last share of the run, over which the final weights are averaged."""

    def warmup_share(self) -> float:
        """The share of a run before all of its losses are on. No search compares runs sooner."""
        return SELF_TRAINING_START if self.cluster_weight or self.second_view_weight else 0

    @classmethod
    def own_searchable(cls) -> list[str]:
        """The settings that a method adds to these, where they have a search range."""
        return [
            name for name in cls.model_fields if name not in Settings.model_fields and cls.search_range(name)
        ]

    @classmethod
    def search_range(cls, name: str) -> Search | None:
        """A setting that is only given a new default keeps the range that it had."""
        fields = (each.model_fields.get(name) for each in cls.__mro__ if issubclass(each, Settings))
        notes = (note for field in fields if field for note in field.metadata)
        return next((note for note in notes if isinstance(note, Search)), None)
