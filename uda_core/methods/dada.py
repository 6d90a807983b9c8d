"""DADA, domain-augmented domain adaptation. Lines and equations are those of its Algorithm 1."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from uda_core.losses import pseudo_domains
from uda_core.losses.information import negative_mutual_information
from uda_core.losses.mmd import mmd, pairwise_mmd
from uda_core.methods.base import Method
from uda_core.methods.step import Batch, Objective
from uda_core.models.heads import perceptron
from uda_core.settings import BatchSize, RateDecay, Search, Settings, Steps

PRIORS = 101


def numbered_priors(numbers: Tensor) -> Tensor:
    """-0.50, -0.49, ..., 0.50."""
    return (numbers - PRIORS // 2) / 100


class DADASettings(Settings):
    steps: Steps = 3520
    batch_size: BatchSize = 64
    lr_decay: RateDecay = 3.52
    m: Annotated[int, Search(1, 7)] = Field(default=4, ge=0, le=PRIORS)
    """Pseudo domains a step. With 0, the source itself is aligned by MMD and labels are not mapped."""
    lambda_target: Annotated[float, Search(0.1, 2, log=True)] = Field(default=0.5, ge=0)
    """λ₁, the weight of the target's pseudo-label loss (Eq 7)."""
    lambda_discrepancy: Annotated[float, Search(0.02, 1, log=True)] = Field(default=0.1, ge=0)
    """λ₂, the weight of the discrepancy to the target (Eq 5)."""
    lambda_consistency: Annotated[float, Search(1e-4, 0.02, log=True)] = Field(default=0.01, ge=0)
    """λ₃, the weight of consistency (Eq 1)."""
    lambda_separation: Annotated[float, Search(0.002, 0.05, log=True)] = Field(default=0.01, ge=0)
    """λ₄, the weight of separation (Eq 3)."""
    lambda_estimator: Annotated[float, Search(0.02, 0.5, log=True)] = Field(default=0.1, ge=0)
    """λ₅, the weight of the estimator's error (Eq 2)."""
    beta: Annotated[float, Search(0.1, 2)] = Field(default=1, ge=0)
    """β, the weight of mutual information within Eq 7."""
    warmup: float = Field(default=0.125, ge=0, le=1)
    """The share of the run before pseudo-labels are used."""
    mapping: bool = True
    """Label target rows after moving them to the pseudo domains (Eq 6)."""
    prior_scale: float = Field(default=16, gt=0)
    """What the prior is multiplied by before the generator, which would otherwise ignore it."""
    residual: bool = True
    """The generator adds to the source feature instead of replacing it."""
    separation_reduction: Literal["sum", "mean"] = "sum"
    """Eq 3 over pairs of pseudo domains."""
    supervised_reduction: Literal["sum", "mean"] = "sum"
    """Eq 8 over pseudo domains."""

    def warmup_share(self) -> float:
        return self.warmup


class DADA(Method[DADASettings]):
    settings_class = DADASettings

    def build(self) -> None:
        if self.settings.m:
            self.generator = perceptron(self.width + 1, self.width, self.width)
            self.estimator = perceptron(1, 64, 64, 1)
            self.bilinear = nn.Parameter(torch.eye(self.width) / self.width**0.5)

    def generate(self, source: Tensor, priors: Tensor) -> Tensor:
        """f_g: the source's N features as each prior's pseudo domain, (m, N, d)."""
        (first, activation), last = self.generator[0].children(), self.generator[1]
        # The first layer is linear in [z, γ], so its work on z serves every prior.
        of_priors = self.settings.prior_scale * priors[:, None, None] * first.get_parameter("weight")[:, -1]
        generated: Tensor = last(activation(first(functional.pad(source, (0, 1))) + of_priors))
        return source + generated if self.settings.residual else generated

    def objective(self, batch: Batch) -> Objective:
        settings = self.settings
        # Line 3.
        features, logits = self.classify(batch.joint())
        source, target = features.chunk(2)
        source_logits, target_logits = logits.chunk(2)
        terms = {"source_loss": functional.cross_entropy(source_logits, batch.labels)}
        pseudo_labels = target_logits.argmax(1)

        if settings.m:
            # Lines 4 and 5.
            priors = numbered_priors(torch.randperm(PRIORS, device=source.device)[: settings.m])
            pseudo = self.generate(source, priors)
            terms |= self._pseudo_domain_terms(source, batch.labels, target, pseudo, priors)
            # Line 10.
            if settings.mapping:
                pseudo_labels = pseudo_domains.mapped_labels(target, pseudo, self.classifier)
        else:
            terms["discrepancy_loss"] = mmd(source, target)

        # Line 11, Eq 7.
        information = negative_mutual_information(target_logits)
        terms["target_loss"] = (
            functional.cross_entropy(target_logits, pseudo_labels) + settings.beta * information
        )

        # Line 12.
        weights: dict[str, float | Tensor] = {
            "source_loss": 1,
            "pseudo_source_loss": 1,
            "target_loss": settings.lambda_target * (batch.progress >= settings.warmup),
            "discrepancy_loss": settings.lambda_discrepancy,
            "consistency_loss": settings.lambda_consistency,
            "separation_loss": settings.lambda_separation,
            "estimator_loss": settings.lambda_estimator,
        }
        loss = torch.stack([weight * terms[name] for name, weight in weights.items() if name in terms]).sum()
        return Objective(loss, terms, features, logits)

    def _pseudo_domain_terms(
        self, source: Tensor, labels: Tensor, target: Tensor, pseudo: Tensor, priors: Tensor
    ) -> dict[str, Tensor]:
        """Lines 6 to 9, and the pseudo domains' share of Eq 8."""
        settings, m = self.settings, self.settings.m
        discrepancies = pairwise_mmd(torch.cat([pseudo, target[None]]))
        to_target, estimated = discrepancies[:m, m], self.estimator(priors[:, None]).squeeze(1)
        spread = pseudo_domains.total_spread(discrepancies[:m, :m])
        mean_spread = spread / max(m * (m - 1), 1)
        supervised = functional.cross_entropy(self.classifier(pseudo.flatten(0, 1)), labels.repeat(m))
        return {
            "consistency_loss": pseudo_domains.consistency(source, pseudo, labels, self.bilinear),
            "estimator_loss": pseudo_domains.estimation_error(to_target, estimated),
            "separation_loss": -spread if settings.separation_reduction == "sum" else -mean_spread,
            "discrepancy_loss": pseudo_domains.weighted_discrepancy(to_target, estimated),
            "pseudo_source_loss": m * supervised if settings.supervised_reduction == "sum" else supervised,
            "pseudo_pairwise_mmd": mean_spread,
            "pseudo_target_mmd": to_target.mean(),
        }
