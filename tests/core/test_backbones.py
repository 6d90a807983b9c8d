import pytest
import torch
from safetensors.torch import load_file

from tests.support.networks import assert_identical
from tests.support.runs import image_task
from uda_core.cache import cache_file
from uda_core.contract.toy import small_trainer
from uda_core.errors import InputError
from uda_core.models.backbones import build_backbone, pixel_format, resolve_backbone, timm_network
from uda_core.models.spec import BackboneSpec


@pytest.mark.parametrize("name", ["lenet", "dtn", "test_resnet", "test_vit"])
def test_a_backbone_turns_its_pixel_format_into_its_width(name):
    spec = BackboneSpec(name=name, pretrained=False, image_size=32)
    resolve_backbone(spec)
    backbone, pixels = build_backbone(spec, None), pixel_format(spec)
    assert backbone(torch.randn(2, pixels.channels, pixels.size, pixels.size)).shape == (2, backbone.width)
    assert all(layer.training for layer in backbone.modules())


def test_resnet50_crops_224_from_256_with_imagenet_statistics():
    pixels = pixel_format(BackboneSpec(name="resnet50.tv_in1k"))
    assert (pixels.stored_size, pixels.size) == (256, 224)
    assert (pixels.mean, pixels.std) == ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"name": "resnet50.tv_in1"}, "did you mean 'resnet50.tv_in1k'"),
        ({"name": "lenet", "frozen": True}, "freeze"),
    ],
)
def test_an_impossible_backbone_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        resolve_backbone(BackboneSpec(**spec))


def test_weights_are_fetched_once_and_every_seed_starts_from_them(shapes, empty_cache, monkeypatch):
    fetched = []

    def fetch(spec, download):
        fetched.append(timm_network(spec, download=False))
        return fetched[-1]

    monkeypatch.setattr("uda_core.inputs.images.timm_network", fetch)
    for seed in (0, 1):
        task = image_task(shapes, name="test_resnet", image_size=32)
        network = small_trainer("dan", task, seed=seed).method.encoder[0].network
        assert_identical(dict(network.state_dict()), load_file(cache_file(task.weights)))
    (original,) = fetched
    assert_identical(network.state_dict(), original.state_dict())


def test_a_failed_download_names_the_backbone_and_the_cause(shapes, empty_cache, monkeypatch):
    def fetch(spec, download):
        raise ConnectionError("no route\nto host")

    monkeypatch.setattr("uda_core.inputs.images.timm_network", fetch)
    with pytest.raises(ConnectionError, match=r"test_resnet\S* could not be loaded: no route to host"):
        image_task(shapes, name="test_resnet")


@pytest.mark.parametrize(
    ("name", "trained"),
    [("resnet18", ("layer4.",)), ("test_vit", ("blocks.5.", "norm.")), ("lenet", ("8.",))],
)
def test_only_the_last_blocks_are_trained(name, trained):
    backbone = build_backbone(BackboneSpec(name=name, pretrained=False, image_size=32), None)
    backbone.train_only_last(1)
    for key, parameter in backbone.network.named_parameters():
        assert parameter.requires_grad == key.startswith(trained), key
