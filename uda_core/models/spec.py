"""Which backbone a run uses, and the pixels or columns that it takes."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from uda_core.settings import Strict

Mode = Literal["finetune", "frozen", "scratch", "table"]


class PixelFormat(Strict):
    stored_size: int
    """The side of the square that images are resized to in the cache."""
    size: int
    """The side of the crop that the backbone sees."""
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @property
    def channels(self) -> int:
        return len(self.mean)


class ColumnFormat(Strict):
    """A source table's features, and the statistics by which every table of the task is standardised."""

    names: tuple[str, ...]
    """Empty if columns are matched by their order."""
    mean: tuple[float, ...]
    scale: tuple[float, ...]
    ends_in_fractions: bool
    """If so, whole numbers at the end of a table without a header are no feature."""

    @property
    def width(self) -> int:
        return len(self.mean)

    def standardised(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray((rows - np.array(self.mean)) / np.array(self.scale), np.float32)


DIGIT_FORMATS = {
    "lenet": PixelFormat(stored_size=28, size=28, mean=(0.5,), std=(0.5,)),
    "dtn": PixelFormat(stored_size=32, size=32, mean=(0.5,) * 3, std=(0.5,) * 3),
}


class BackboneSpec(Strict):
    name: str
    frozen: bool = False
    pretrained: bool = True
    image_size: int = 224

    @property
    def is_timm(self) -> bool:
        return self.name not in DIGIT_FORMATS and self != TABLE

    @property
    def mode(self) -> Mode:
        if self == TABLE:
            return "table"
        if self.name in DIGIT_FORMATS:
            return "scratch"
        return "frozen" if self.frozen else "finetune"

    def __str__(self) -> str:
        if self == TABLE:
            return "feature tables"
        if self.mode == "scratch":
            return f"{self.name} from scratch"
        size = "" if self.image_size == 224 else f" at {self.image_size} px"
        weights = "" if self.pretrained else " with random weights"
        return f"{'frozen' if self.frozen else 'fine-tuned'} {self.name}{size}{weights}"


# A table's rows are trained on just as a frozen backbone's features are.
TABLE = BackboneSpec(name="table", frozen=True)
