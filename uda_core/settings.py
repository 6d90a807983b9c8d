"""Settings that every method has. Each field gives its type, default, valid range and search range."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from uda_core.errors import invalid, unknown

Value = bool | int | float | str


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


# These have names so that a method can change a default without repeating the limits and the description.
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
ColumnScaling = Literal["source", "domain", "ranks", "none"]


class Settings(Strict):
    """A method's settings. A run has those of the add-ons too."""

    steps: Steps = 10_000
    batch_size: BatchSize = 32
    lr: LearningRate = 0.01
    backbone_lr_ratio: float = Field(default=0.1, ge=0)
    """The backbone's learning rate, as a share of `lr`."""
    trained_blocks: int = Field(default=0, ge=0)
    """Train only this many of the backbone's last blocks, such as a ResNet's four stages; 0 trains all."""
    lr_decay: RateDecay = 10
    momentum: float = Field(default=0.9, gt=0, lt=1)
    """SGD's Nesterov momentum."""
    weight_decay: WeightDecay = 5e-4
    bottleneck: Bottleneck = 256
    crop: Crop = "resized"
    warp: Annotated[float, Search(0.2, 1.2)] = Field(default=1, ge=0, le=2)
    """How far `crop=jitter` shifts, zooms and shears."""
    column_scaling: ColumnScaling = "none"
    """Standardise features by the `source` or by each `domain`, or use their `ranks` in each domain."""
    class_shares: Literal["source", "estimated"] = "source"
    """Draw source rows as they come, or in the shares that the target's classes are estimated to have."""
    bf16: bool = True
    """Train the backbone and wide layers in bfloat16 where that is fast, or in fp16 on an older GPU."""
    compiled: bool = False
    """Train the backbone through `torch.compile`. That takes a minute, and pays in long runs on a GPU."""

    def warmup_share(self) -> float:
        """The share of a run before all of the method's losses are on. No search compares runs sooner."""
        return 0

    @classmethod
    def own_searchable(cls) -> list[str]:
        """The settings that this class adds to `Settings` and gives a search range."""
        return [
            name for name in cls.model_fields if name not in Settings.model_fields and cls.search_range(name)
        ]

    @classmethod
    def search_range(cls, name: str) -> Search | None:
        """The setting's `Search`. A subclass that only changes the default keeps its parent's."""
        fields = (each.model_fields.get(name) for each in cls.__mro__ if issubclass(each, Strict))
        notes = (note for field in fields if field for note in field.metadata)
        return next((note for note in notes if isinstance(note, Search)), None)
