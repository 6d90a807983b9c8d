"""Backbones: digit nets, timm's models and a user's own. timm takes seconds, so it is imported late."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from uda_core.cache import cache_file
from uda_core.errors import InputError, one_line, unknown
from uda_core.files import digest, file_hash, portable
from uda_core.models import clip, digit_nets
from uda_core.models.own import own_network, read_own
from uda_core.models.spec import DIGIT_FORMATS, BackboneSpec, Blueprint, PixelFormat
from uda_core.own_code import is_file_name

if TYPE_CHECKING:
    from timm.models import PretrainedCfg

_MODEL_FILES = (".bin", ".json", ".pth", ".safetensors")


class Backbone(nn.Module):
    """Turns a batch into `width` features. It may train in 16 bits, and is evaluated in fp32."""

    def __init__(self, network: nn.Module, width: int) -> None:
        super().__init__()
        self.network = network
        self.width = width
        self.trains_in: torch.dtype | None = None
        self.trains_compiled = False

    def forward(self, inputs: Tensor) -> Tensor:
        is_short = self.trains_in and self.training
        # Rates and weights of losses do not enter the network, so runs of one shape share a compilation.
        is_compiled = self.trains_compiled and self.training
        network = torch.compile(self.network, dynamic=False) if is_compiled else self.network
        with torch.autocast(inputs.device.type, self.trains_in) if is_short else nullcontext():
            features: Tensor = network(inputs)
        return features.float()

    def train_only_last(self, count: int) -> None:
        """Fix the weights of all but the last `count` blocks. With 0, fix none."""
        for block in _blocks(self.network)[:-count] if count else ():
            for parameter in block:
                parameter.requires_grad_(False)


def _blocks(network: nn.Module) -> list[list[nn.Parameter]]:
    """As timm groups them, with a final norm in the last; or else the outermost layers that have weights."""
    if callable(matcher := getattr(network, "group_matcher", None)):
        from timm.models import group_parameters

        blocks = list(group_parameters(network, matcher(coarse=True), return_values=True).values())
        is_norm = all(each.ndim == 1 for each in blocks[-1])
        return [*blocks[:-2], blocks[-2] + blocks[-1]] if is_norm and blocks[1:] else blocks
    layers = [each for each in network.children() if list(each.parameters())]
    return _blocks(layers[0]) if len(layers) == 1 else [list(each.parameters()) for each in layers]


def resolve_backbone(spec: BackboneSpec) -> BackboneSpec:
    """An image backbone as a record names it, or an error if it cannot be built. It fetches no weights."""
    if spec.name in DIGIT_FORMATS:
        if spec.frozen:
            raise InputError(f"{spec.name} has no weights to freeze; name a pretrained model with --backbone")
        return spec
    if is_file_name(spec.name):
        return read_own(spec, None)
    if spec.name.startswith(("hf-hub:", "local-dir:")):
        return _with_blueprint(spec)
    import timm

    with_weights = timm.list_pretrained()
    architectures = {name.partition(".")[0] for name in with_weights}
    known = [*with_weights, *sorted(architectures if spec.pretrained else timm.list_models())]
    if spec.name not in known:
        raise unknown("pretrained backbone" if spec.pretrained else "backbone", spec.name, known)
    # timm's default weights change between its versions.
    if spec.pretrained and "." not in spec.name and (tag := _timm_config(spec.name).tag):
        return spec.model_copy(update={"name": f"{spec.name}.{tag}"})
    return spec


def _with_blueprint(spec: BackboneSpec) -> BackboneSpec:
    from timm.models import _hub

    source, _, place = spec.name.partition(":")
    name, version = spec.name, ""
    try:
        if source == "hf-hub":
            config, architecture, arguments = _hub.load_model_config_from_hf(place)
        else:
            config, architecture, arguments = _hub.load_model_config_from_path(Path(place).expanduser())
            files = sorted(each for each in Path(place).expanduser().iterdir() if each.suffix in _MODEL_FILES)
            name, version = f"{source}:{portable(place)}", digest([*map(file_hash, files)])
        if config.get("fixed_input_size"):
            arguments["img_size"] = spec.image_size
        known = {
            "version": version,
            "architecture": architecture,
            "mean": config["mean"],
            "std": config["std"],
        }
    except Exception as error:  # The hub's client raises many unrelated kinds.
        raise InputError(f"{spec.name} could not be read as a timm model: {one_line(error)}") from None
    blueprint = Blueprint.parse(known | {"arguments": json.dumps(arguments)})
    return spec.model_copy(update={"name": name, "blueprint": blueprint})


def _timm_config(name: str) -> "PretrainedCfg":
    import timm

    config = timm.get_pretrained_cfg(name, allow_unregistered=False)
    assert config
    return config


def pixel_format(spec: BackboneSpec) -> PixelFormat:
    if spec.name in DIGIT_FORMATS:
        return DIGIT_FORMATS[spec.name]
    config = spec.blueprint or _timm_config(spec.name)
    # The field's protocol stores 256 pixels and crops 224.
    margin = round(spec.image_size / 14)
    stored_size = spec.image_size + 2 * margin
    return PixelFormat(stored_size=stored_size, size=spec.image_size, mean=config.mean, std=config.std)


def timm_network(spec: BackboneSpec, *, download: bool) -> nn.Module:
    import timm

    if blueprint := spec.blueprint:
        source, _, place = spec.name.partition(":")
        name = f"{source}:{Path(place).expanduser()}" if download else blueprint.architecture
        return timm.create_model(name, download, **json.loads(blueprint.arguments) | {"num_classes": 0})
    config = timm.get_pretrained_cfg(spec.name)
    size = spec.image_size if config and config.fixed_input_size else None
    file = {"hf_hub_filename": clip.WEIGHTS_FILE} if clip.has_text_tower(spec) else None
    return timm.create_model(spec.name, download, pretrained_cfg_overlay=file, num_classes=0, img_size=size)


def build_backbone(spec: BackboneSpec, weights: str | None, columns: int | None = None) -> Backbone:
    """With the cached `weights`, or with random ones. `columns` is the width of a table's rows."""
    if spec.is_own:
        network = own_network(spec, columns)
    else:
        digit_net = {"lenet": digit_nets.lenet, "dtn": digit_nets.dtn}.get(spec.name)
        network = digit_net() if digit_net else timm_network(spec, download=False)
    if weights:
        network.load_state_dict(load_file(cache_file(weights)))
    shape = [columns] if columns else [(pixels := pixel_format(spec)).channels, pixels.size, pixels.size]
    with torch.no_grad():
        # Not every network declares the width that follows its pooling.
        width = network.eval()(torch.zeros(2, *shape)).shape[1]
    if not spec.is_own:
        network = network.to(memory_format=torch.channels_last)
    return Backbone(network.train(), width)
