"""The peer: MDD as TLlib's scripts train it, with `ImageFolder`, `DataLoader` and PyTorch's defaults."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset
from torchvision import datasets, models, transforms

from benchmarks.jobs import BATCH, Job
from uda_core.losses.reversal import ramp

Disparity = Callable[[Tensor, Tensor, Tensor, Tensor, float], Tensor]
Reversal = Callable[[Tensor, float], Tensor]
_IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def dalib_losses() -> tuple[Disparity, Reversal]:
    from dalib.adaptation.mdd import MarginDisparityDiscrepancy
    from dalib.modules.grl import GradientReverseFunction

    def disparity(y_s: Tensor, y_s_adv: Tensor, y_t: Tensor, y_t_adv: Tensor, gamma: float) -> Tensor:
        return MarginDisparityDiscrepancy(gamma)(y_s, y_s_adv, y_t, y_t_adv)

    return disparity, GradientReverseFunction.apply


def read_domain(job: Job, domain: str, *, training: bool = True) -> Dataset:
    if job.backbone == "table":
        stored = np.load(job.folder / f"{domain}.npz")
        return TensorDataset(torch.from_numpy(stored["features"]), torch.from_numpy(stored["labels"]))
    if job.backbone == "lenet":
        # About as far as our `jitter` goes at `WARP`.
        warp = transforms.RandomAffine(3, (0.06, 0.06), (0.83, 1.2), 5, transforms.InterpolationMode.BILINEAR)
        steps = [transforms.Grayscale(), *([warp] if training and job.crop == "jitter" else [])]
    else:
        crops = [transforms.RandomResizedCrop(job.side), transforms.RandomHorizontalFlip()]
        steps = [
            transforms.Resize((job.side * 8 // 7,) * 2),
            *(crops if training else [transforms.CenterCrop(job.side)]),
        ]
    normalise = transforms.Normalize(*(_IMAGENET if job.pretrained else (0.5, 0.5)))
    to_inputs = transforms.Compose([*steps, transforms.ToTensor(), normalise])
    return datasets.ImageFolder(job.folder / domain, to_inputs)


def make_encoder(job: Job) -> nn.Sequential:
    if job.backbone == "table":
        backbone, features = nn.Identity(), 2048
    elif job.backbone == "lenet":
        features = 500
        backbone = nn.Sequential(
            *(nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(20, 50, 5), nn.Dropout2d(), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(800, features), nn.ReLU(), nn.Dropout()),
        )
    elif job.pretrained:
        import timm

        backbone = timm.create_model(job.backbone, pretrained=True, num_classes=0)
        features = backbone.num_features
    else:
        backbone, features = models.resnet50(), 2048
        backbone.fc = nn.Identity()
    bottleneck = nn.Sequential(
        nn.Linear(features, job.width), nn.BatchNorm1d(job.width), nn.ReLU(), nn.Dropout()
    )
    nn.init.normal_(bottleneck[0].weight, std=0.005)
    nn.init.constant_(bottleneck[0].bias, 0.1)
    return nn.Sequential(backbone, bottleneck)


def make_head(job: Job) -> nn.Sequential:
    classes = 31 if job.backbone == "table" else len(list((job.folder / "source").iterdir()))
    head = nn.Sequential(
        nn.Linear(job.width, job.width), nn.ReLU(), nn.Dropout(), nn.Linear(job.width, classes)
    )
    for layer in (head[0], head[-1]) if job.pretrained else ():
        nn.init.normal_(layer.weight, std=0.01)
        nn.init.zeros_(layer.bias)
    return head


class Conventional:
    def __init__(
        self,
        job: Job,
        workers: int,
        losses: tuple[Disparity, Reversal] | None = None,
        source_rows: Sequence[int] | None = None,
    ) -> None:
        """`workers` load each domain."""
        self.job, self.done = job, 0
        self.disparity, self.reverse = losses or dalib_losses()
        source, target = read_domain(job, "source"), read_domain(job, "target")
        self.source = self._endless(Subset(source, source_rows) if source_rows else source, workers)
        self.target = self._endless(target, workers)
        self.encoder, self.head, self.adversary = networks = [
            each.to(job.device) for each in (make_encoder(job), make_head(job), make_head(job))
        ]
        backbone, bottleneck = self.encoder
        new = [each for network in (bottleneck, *networks[1:]) for each in network.parameters()]
        rate = job.tuned["lr"]
        groups = [
            {"params": list(backbone.parameters()), "lr": rate * job.backbone_lr_ratio},
            {"params": new},
        ]
        self.optimizer = torch.optim.SGD(groups, rate, momentum=0.9, weight_decay=5e-4, nesterov=True)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer, lambda step: (1 + 10 * step / job.steps) ** -0.75
        )
        torch.backends.cudnn.benchmark = True

    def _endless(self, rows: Dataset, workers: int) -> Iterator[list[Tensor]]:
        loader = DataLoader(
            rows,
            BATCH,
            shuffle=True,
            drop_last=True,
            num_workers=workers,
            persistent_workers=workers > 0,
            multiprocessing_context="fork" if workers else None,
            pin_memory=self.job.device == "cuda",
        )
        while True:
            for batch in loader:
                yield [each.to(self.job.device, non_blocking=True) for each in batch]

    def step(self) -> float:
        (source, labels), (target, _) = next(self.source), next(self.target)
        features = self.encoder(torch.cat([source, target]))
        eta = self.job.tuned["eta0"] * ramp(self.done / self.job.steps)
        y_s, y_t = self.head(features).chunk(2)
        y_s_adv, y_t_adv = self.adversary(self.reverse(features, eta)).chunk(2)
        loss = functional.cross_entropy(y_s, labels)
        loss = loss + self.disparity(y_s, y_s_adv, y_t, y_t_adv, self.job.tuned["gamma"])
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.schedule.step()
        self.done += 1
        return loss.item()

    @torch.no_grad()
    def logits(self, rows: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """The rows' logits, and their labels."""
        model = nn.Sequential(self.encoder, self.head).eval()
        pieces = [
            (model(inputs.to(self.job.device)).cpu(), labels) for inputs, labels in DataLoader(rows, 128)
        ]
        model.train()
        logits, labels = (torch.cat(column).numpy() for column in zip(*pieces, strict=True))
        return logits, labels
