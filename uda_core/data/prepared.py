"""A task as training sees it. Target labels are not part of it."""

from uda_core.models.spec import BackboneSpec, PixelFormat
from uda_core.settings import Strict

# Scores need no more rows than this, and evaluating more would only cost time.
SCORED_VALIDATION_ROWS = 5000
SCORED_TARGET_ROWS = 10_000
# The first rows of each domain, a random sample, whose features are kept for pictures and diagnostics.
SAMPLED_ROWS = 600


class PreparedTask(Strict):
    """File names are relative to the cache and follow content, so they mean the same on every machine."""

    name: str
    classes: int
    backbone: BackboneSpec
    weights: str | None
    pixels: PixelFormat | None
    """None when the rows are a frozen backbone's features."""
    source: str
    source_labels: str
    """Each source row's class number, and whether it is in the validation split."""
    target: str
    target_test: str | None
    geometry: str

    @property
    def files(self) -> list[str]:
        names = (self.weights, self.source, self.source_labels, self.target, self.target_test, self.geometry)
        return [name for name in names if name]
