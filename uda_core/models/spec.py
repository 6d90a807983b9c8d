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


class Blueprint(Strict):
    """How to build a backbone that is not in timm's registry, with no download and no file of the user's."""

    version: str = ""
    """A hash of a local backbone's code and weights."""
    source: str = ""
    """A user's Python file. Without one, timm builds `architecture` from `arguments`, which are JSON."""
    architecture: str = ""
    arguments: str = "{}"
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()


class BackboneSpec(Strict):
    name: str
    frozen: bool = False
    pretrained: bool = True
    image_size: int = 224
    blueprint: Blueprint | None = None

    @property
    def is_own(self) -> bool:
        return bool(self.blueprint and self.blueprint.source)

    @property
    def is_from_scratch(self) -> bool:
        is_blank = self.is_own and not (self.pretrained or self.frozen)
        return is_blank or self.name in DIGIT_FORMATS

    @property
    def is_fine_tuned(self) -> bool:
        return not (self.frozen or self.is_from_scratch)

    def __str__(self) -> str:
        name = (
            f"{self.name} ({self.blueprint.version[:8]})"
            if self.blueprint and self.blueprint.version
            else self.name
        )
        size = "" if self.image_size == 224 or self.name in DIGIT_FORMATS else f" at {self.image_size} px"
        if self.is_from_scratch:
            return f"{name}{size} from scratch"
        weights = "" if self.pretrained else " with random weights"
        return f"{'frozen' if self.frozen else 'fine-tuned'} {name}{size}{weights}"
