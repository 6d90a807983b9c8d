"""Two ways for any method to learn from labels that it makes itself. Neither is in the papers."""

from torch import Tensor, nn
from torch.nn import functional

from uda_core.methods.step import Batch, Objective
from uda_core.models.heads import running_statistics_kept
from uda_core.settings import SELF_TRAINING_START, Settings

_FULL_STRENGTH = 0.6


def self_training(
    encoder: nn.Module, classifier: nn.Module, settings: Settings, batch: Batch, objective: Objective
) -> tuple[Tensor, dict[str, Tensor]]:
    """The weighted loss, which fades in, and the terms to log."""
    size, terms = len(batch.labels), {}
    # BatchNorm must remember what the method showed it, and nothing else.
    with running_statistics_kept(encoder), running_statistics_kept(classifier):
        saw_target = len(objective.features) > size
        logits = classifier(objective.features[size:] if saw_target else encoder(batch.target))
        loss = logits.new_zeros(())

        if batch.cluster_labels is not None:
            terms["cluster_loss"] = functional.cross_entropy(logits, batch.cluster_labels)
            loss = loss + settings.cluster_weight * terms["cluster_loss"]

        if batch.second_view is not None:
            # As in FixMatch (Sohn et al. 2020): a confident guess labels a harder view of the same row.
            certainty, guesses = logits.detach().softmax(1).max(1)
            risks = functional.cross_entropy(
                classifier(encoder(batch.second_view)), guesses, reduction="none"
            )
            terms["second_view_loss"] = (risks * (certainty >= settings.confidence)).mean()
            loss = loss + settings.second_view_weight * terms["second_view_loss"]
    strength = min(1, max(0, (batch.progress - SELF_TRAINING_START) / (_FULL_STRENGTH - SELF_TRAINING_START)))
    return strength * loss, terms
