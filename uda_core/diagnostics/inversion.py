"""DADA's Appendix A: pictures whose features are a pseudo domain's, found among those that a GAN can draw.

The GAN learns the target, so every picture looks like a target digit whatever the features say. Plain source
features are therefore inverted too, as the control, and each picture comes with its residual.
"""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from uda_core.methods.dada import DADA, PRIORS, numbered_priors
from uda_core.models.spec import PixelFormat
from uda_core.seeding import seed_torch
from uda_core.training.batches import draw_batch
from uda_core.training.trainer import Trainer

_NOISE, _CHANNELS = 32, 32
# No longer than the run itself, so that a trial run stays short.
_MOST_GAN_STEPS, _MOST_SEARCH_STEPS = 2000, 200
_GAN_BATCH = 64
_ROWS_A_CLASS, _MOST_ROWS = 5, 50
_RESTARTS = 4


def _gan_generator(channels: int, side: int) -> nn.Module:
    """DCGAN's generator (Radford et al. 2016), at its smallest."""
    return nn.Sequential(
        nn.Linear(_NOISE, 2 * _CHANNELS * (side // 4) ** 2),
        nn.Unflatten(1, (-1, side // 4, side // 4)),
        *(nn.BatchNorm2d(2 * _CHANNELS), nn.ReLU(), nn.ConvTranspose2d(2 * _CHANNELS, _CHANNELS, 4, 2, 1)),
        *(nn.BatchNorm2d(_CHANNELS), nn.ReLU(), nn.ConvTranspose2d(_CHANNELS, channels, 4, 2, 1), nn.Tanh()),
    )


def _gan_critic(channels: int, side: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(channels, _CHANNELS, 4, 2, 1), nn.LeakyReLU(0.2)),
        *(nn.Conv2d(_CHANNELS, 2 * _CHANNELS, 4, 2, 1), nn.LeakyReLU(0.2)),
        *(nn.Flatten(), nn.Linear(2 * _CHANNELS * (side // 4) ** 2, 1)),
    )


def _train_gan(trainer: Trainer) -> nn.Module:
    data, pixels = trainer.data, trainer.spec.task.input.preprocessing
    assert isinstance(pixels, PixelFormat)
    generator = _gan_generator(pixels.channels, pixels.size).to(data.device)
    critic = _gan_critic(pixels.channels, pixels.size).to(data.device)
    generator_optimizer = torch.optim.Adam(generator.parameters(), 1e-3, (0.5, 0.999))
    critic_optimizer = torch.optim.Adam(critic.parameters(), 1e-3, (0.5, 0.999))
    plain = trainer.settings.model_copy(update={"crop": "none", "batch_size": _GAN_BATCH})
    for step in range(min(_MOST_GAN_STEPS, trainer.settings.steps)):
        real = draw_batch(data, plain, trainer.spec.seed, step)[0].target
        fake = generator(torch.randn(len(real), _NOISE, device=data.device))
        critic_optimizer.zero_grad()
        (functional.softplus(-critic(real)) + functional.softplus(critic(fake.detach()))).mean().backward()
        critic_optimizer.step()
        generator_optimizer.zero_grad()
        functional.softplus(-critic(fake)).mean().backward(inputs=list(generator.parameters()))
        generator_optimizer.step()
    return generator.eval()


def _invert(wanted: Tensor, generator: nn.Module, encoder: nn.Module, starts: Tensor, steps: int) -> Tensor:
    """For each row of `wanted`, the picture with the nearest features, over its starting noises."""
    noise, goals = starts.clone().requires_grad_(), wanted.repeat_interleave(_RESTARTS, 0)
    optimizer = torch.optim.Adam([noise], 0.05)
    for _ in range(steps):
        optimizer.zero_grad()
        (encoder(generator(noise)) - goals).square().sum().backward(inputs=[noise])
        optimizer.step()
    with torch.no_grad():
        pictures: Tensor = generator(noise)
        best = (encoder(pictures) - goals).norm(dim=1).view(-1, _RESTARTS).argmin(1)
        return pictures.view(-1, _RESTARTS, *pictures.shape[1:])[torch.arange(len(wanted)), best]


def _source_rows(labels: Tensor) -> list[int]:
    """A row of each class, then a second of each, and so on."""
    turns = functional.one_hot(labels).cumsum(0).gather(1, labels[:, None]).squeeze(1)
    order = (turns * (labels.max() + 1) + labels).argsort()
    return order[turns[order] <= _ROWS_A_CLASS][:_MOST_ROWS].tolist()


def pseudo_domain_pictures(trainer: Trainer) -> dict[str, NDArray[Any]]:
    """The arrays of the figure, from a finished run. Empty unless the run has pseudo domains.

    The first axis is the control, then the priors: the lowest, the one estimated nearest the target, and
    the highest. A residual is the distance from the wanted features, as a share of their length.
    """
    method, data = trainer.method, trainer.data
    if not isinstance(method, DADA) or not method.settings.m:
        return {}
    seed_torch(data.device, trainer.spec.seed, trainer.spec.task.name, "inversion")
    generator, rows = _train_gan(trainer), _source_rows(data.labels)
    originals = torch.cat(list(data.in_order(data.source, rows)))
    method.eval()
    with torch.no_grad():
        every_prior = numbered_priors(torch.arange(PRIORS, device=data.device))
        priors = every_prior[[0, int(method.estimator(every_prior[:, None]).argmin()), -1]]
        source = method.encoder(originals)
        wanted = torch.cat([source[None], method.generate(source, priors)])
    # The same for every kind of feature, so that pictures differ only as the features do.
    starts = torch.randn(_RESTARTS * len(rows), _NOISE, device=data.device)
    steps = min(_MOST_SEARCH_STEPS, trainer.settings.steps)
    pictures = torch.stack([_invert(each, generator, method.encoder, starts, steps) for each in wanted])
    with torch.no_grad():
        features, logits = (
            each.unflatten(0, (len(wanted), -1)) for each in method.classify(pictures.flatten(0, 1))
        )
    method.train()
    found = {
        "originals": originals,
        "pictures": pictures,
        "priors": priors,
        "residuals": (features - wanted).norm(dim=2) / wanted.norm(dim=2).clamp_min(1e-12),
        "agreements": logits.argmax(2).cpu() == data.labels[rows],
    }
    return {f"inversion_{name}": each.cpu().contiguous().numpy() for name, each in found.items()}
