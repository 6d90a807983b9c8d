"""The small networks of the digit benchmarks, up to their feature layer."""

from torch import nn

from uda_core.models.heads import Dropout


def lenet() -> nn.Module:
    """For 1×28×28 digits."""
    return nn.Sequential(
        *(nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.ReLU()),
        # Dropping whole channels commutes with pooling, and is cheaper after it.
        *(nn.Conv2d(20, 50, 5), nn.MaxPool2d(2), nn.Dropout2d(0.5), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(800, 500), nn.ReLU(), Dropout(0.5)),
    )


def dtn() -> nn.Module:
    """For 3×32×32 digits. BatchNorm after the dense layer is left out: it cripples source-only."""
    layers: list[nn.Module] = []
    for inputs, outputs, dropout in ((3, 64, 0.1), (64, 128, 0.3), (128, 256, 0.5)):
        convolution = nn.Conv2d(inputs, outputs, 5, stride=2, padding=2)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.Dropout2d(dropout), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(4096, 512), nn.ReLU(), Dropout(0.5))
