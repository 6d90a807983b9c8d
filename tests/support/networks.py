"""Methods on a tiny backbone, with random batches and their gradients."""

import torch
from torch import nn

from tests.support.plain import assert_close, cross_entropy
from uda_core.addons.proxy import Proxy
from uda_core.contract.toy import CPU, small_settings
from uda_core.methods.base import TaskSize
from uda_core.methods.registry import METHODS
from uda_core.methods.step import Batch

INPUTS, CLASSES, ROWS = 6, 4, 8


def make_method(name, *, dropout=False, **overrides):
    """Dropout is off unless asked for, so that a second pass repeats the first."""
    torch.manual_seed(1)
    backbone = nn.Sequential(nn.Linear(INPUTS, 10), nn.BatchNorm1d(10), nn.Tanh())
    backbone.width = 10
    settings = small_settings(name, **overrides)
    method = METHODS[name](settings, backbone, TaskSize(CLASSES, ROWS, ROWS))
    if settings.proxy:
        Proxy(method, data=None)
    method.optimizers = method.make_optimizers()
    for layer in method.modules():
        if isinstance(layer, nn.Dropout) and not dropout:
            layer.p = 0
    return method


def make_batch(progress=0.3, labels=(0, 1, 2, 3, 0, 1, 2, 0), device=CPU):
    source, target = torch.randn(2, ROWS, INPUTS, generator=torch.Generator().manual_seed(2)).to(device)
    rows = torch.arange(ROWS)
    return Batch(source, torch.tensor(labels).to(device), target + 0.5, rows, rows, progress)


def forward(method, batch):
    """The features, the logits and the source's loss."""
    features = method.encoder(torch.cat([batch.source, batch.target]))
    logits = method.classifier(features)
    return features, logits, cross_entropy(logits[:ROWS], batch.labels)


def gradient(loss, network):
    """The gradient as one vector, with zeros where `loss` does not reach."""
    parameters = [network] if isinstance(network, nn.Parameter) else list(network.parameters())
    parts = torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
    return torch.cat([part.flatten() for part in parts])


def trainable(method):
    return {name: parameter for name, parameter in method.named_parameters() if parameter.requires_grad}


def networks(method):
    """The parts that can learn, which leaves out memory banks and fixed copies."""
    return {name: getattr(method, name) for name in (key.partition(".")[0] for key in trainable(method))}


def reached(loss, method):
    return {name for name, network in networks(method).items() if gradient(loss, network).any()}


def assert_descends(method, loss, **expected):
    """Each of the method's networks gets from `loss` the gradient of the expression named after it."""
    assert expected.keys() == networks(method).keys()
    for name, network in networks(method).items():
        wanted = gradient(expected[name], network)
        assert wanted.abs().max() > 1e-3, name
        assert_close(gradient(loss, network), wanted)


def inputs_seen_by(network):
    """A list that grows by the input of each later call."""
    seen = []
    network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].detach().clone()))
    return seen


def snapshot(named_tensors):
    return {name: value.detach().clone() for name, value in dict(named_tensors).items()}


def assert_identical(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)
