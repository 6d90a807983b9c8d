"""Which backbone a run uses, and the pixels that it takes."""

from uda_core.settings import Strict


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
        return self.name not in DIGIT_FORMATS

    @property
    def is_fine_tuned(self) -> bool:
        return self.is_timm and not self.frozen

    def __str__(self) -> str:
        if not self.is_timm:
            return f"{self.name} from scratch"
        size = "" if self.image_size == 224 else f" at {self.image_size} px"
        weights = "" if self.pretrained else " with random weights"
        return f"{'frozen' if self.frozen else 'fine-tuned'} {self.name}{size}{weights}"
