"""Backbones by name: the digit nets and any timm model. timm is imported late, as that takes seconds."""

from contextlib import nullcontext

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from uda_core.cache import cache_file
from uda_core.errors import InputError, unknown
from uda_core.models import clip, digit_nets
from uda_core.models.spec import DIGIT_FORMATS, BackboneSpec, PixelFormat


class Backbone(nn.Module):
    """Turns a batch into `width` features. It may train in bf16, and is evaluated in fp32."""

    def __init__(self, network: nn.Module, width: int) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)
        self.width = width
        self.trains_in_bf16 = False

    def forward(self, inputs: Tensor) -> Tensor:
        in_bf16 = self.trains_in_bf16 and self.training
        with torch.autocast(inputs.device.type, torch.bfloat16) if in_bf16 else nullcontext():
            features: Tensor = self.network(inputs)
        return features.float()


def check_backbone(spec: BackboneSpec) -> None:
    """Refuse a backbone that cannot be built, without downloading anything."""
    if spec.name in DIGIT_FORMATS:
        if spec.frozen:
            raise InputError(f"{spec.name} has no weights to freeze; name a pretrained model with --backbone")
        return
    import timm

    with_weights = timm.list_pretrained()
    architectures = {name.partition(".")[0] for name in with_weights}
    known = [*with_weights, *sorted(architectures if spec.pretrained else timm.list_models())]
    if spec.name not in known:
        raise unknown("pretrained backbone" if spec.pretrained else "backbone", spec.name, known)


def pixel_format(spec: BackboneSpec) -> PixelFormat:
    if spec.name in DIGIT_FORMATS:
        return DIGIT_FORMATS[spec.name]
    import timm

    config = timm.get_pretrained_cfg(spec.name, allow_unregistered=False)
    assert config is not None
    # The field's protocol stores 256 pixels and crops 224.
    margin = round(spec.image_size / 14)
    stored_size = spec.image_size + 2 * margin
    return PixelFormat(stored_size=stored_size, size=spec.image_size, mean=config.mean, std=config.std)


def timm_network(spec: BackboneSpec, *, download: bool) -> nn.Module:
    import timm

    config = timm.get_pretrained_cfg(spec.name)
    size = spec.image_size if config and config.fixed_input_size else None
    file = {"hf_hub_filename": clip.WEIGHTS_FILE} if clip.has_text_tower(spec) else None
    return timm.create_model(spec.name, download, pretrained_cfg_overlay=file, num_classes=0, img_size=size)


def build_backbone(spec: BackboneSpec, weights: str | None) -> Backbone:
    """The backbone with the cached `weights`, or with random ones. Nothing is downloaded."""
    if spec.name == "lenet":
        return Backbone(digit_nets.lenet(), digit_nets.LENET_WIDTH)
    if spec.name == "dtn":
        return Backbone(digit_nets.dtn(), digit_nets.DTN_WIDTH)
    network = timm_network(spec, download=False)
    if weights:
        network.load_state_dict(load_file(cache_file(weights)))
    with torch.no_grad():
        # Not every timm model declares the width that follows its pooling.
        width = network.eval()(torch.zeros(1, 3, spec.image_size, spec.image_size)).shape[1]
    return Backbone(network.train(), width)
