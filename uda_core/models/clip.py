"""OpenAI's CLIP (Radford et al. 2021), whose text tower turns the names of classes into a classifier."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor

from uda_core.models.spec import BackboneSpec

WEIGHTS_FILE = "open_clip_model.safetensors"
"""It holds both towers, so one download serves both. timm's usual file is a pickle of the image tower."""
_PROMPTS = ("a photo of a {}.", "a picture of a {}.", "a drawing of a {}.", "an image of the {}.", "{}")


def has_text_tower(spec: BackboneSpec) -> bool:
    return spec.pretrained and bool(re.fullmatch(r"vit_\w+_clip_quickgelu_\d+\.openai", spec.name))


@torch.inference_mode()
def name_directions(spec: BackboneSpec, classes: Sequence[str]) -> Tensor:
    """A row for each class. An image's features have the largest product with that of the likeliest name."""
    import open_clip
    import timm

    config = timm.get_pretrained_cfg(spec.name)
    assert config
    with torch.random.fork_rng(devices=[]):
        model = open_clip.create_model(f"hf-hub:{config.hf_hub_id}", force_quick_gelu=True).eval()
    directions = []
    for name in classes:
        words = re.sub(r"[_-]+", " ", name)
        texts = model.encode_text(
            open_clip.tokenize([each.format(words) for each in _PROMPTS]), normalize=True
        )
        directions.append(torch.nn.functional.normalize(texts.mean(0), dim=0))
    return torch.matmul(torch.stack(directions), model.visual.proj.T)
