"""e-mixup (E-MixNet's Algorithm 1) and the proxy's risk (Eq 16), at fixed shapes."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

Mix = Literal["emixup", "other_class", "mixup", "none"]
Risk = Literal["mse", "mse_class_mean", "cross_entropy"]


def _pick(preference: Tensor) -> Tensor:
    """For each row, a column drawn uniformly from those with the highest whole-number preference."""
    return (2 * preference + torch.rand(preference.shape, device=preference.device)).argmax(1)


def fill_pool(accepted: Tensor, slots: Tensor) -> Tensor:
    """The row for each slot: its own if accepted, otherwise a copy of an accepted one.

    Copies keep the batch's shape fixed without letting a rejected row into BatchNorm's statistics.
    When no row is accepted, every slot takes one of the rows that have no slot.
    """
    has_no_slot = torch.ones_like(accepted).index_fill(0, slots, False)
    preference = (2 * accepted.long() + has_no_slot).expand(len(slots), -1)
    return torch.where(accepted[slots], slots, _pick(preference))


def choose_partners(labels: Tensor, logits: Tensor, member: Tensor, mix: Mix) -> Tensor:
    """Lines 2 and 3: for each row of the pool, the position of a partner among the `member` rows."""
    positions = torch.arange(len(labels), device=labels.device)
    if mix == "none":
        return positions
    # From the last resort to the first choice: itself, any other member, a member of the wanted class.
    preference = member.long() + (member & (positions[:, None] != positions))
    if mix == "mixup":
        return _pick(preference)
    rank = logits if mix == "emixup" else torch.rand_like(logits)
    other_class = member & (labels[:, None] != labels)
    least_likely = rank[:, labels].masked_fill(~other_class, torch.inf).argmin(1)
    return _pick(preference + (other_class & (labels[least_likely, None] == labels)))


def blend(rows: Tensor, partners: Tensor, alpha: float) -> Tensor:
    """Line 4: α x + (1 - α) x_partner."""
    return torch.lerp(rows[partners], rows, alpha)


def row_risks(logits: Tensor, targets: Tensor, risk: Risk) -> Tensor:
    """Each row's loss against a vector of class probabilities."""
    if risk == "cross_entropy":
        return functional.cross_entropy(logits, targets, reduction="none")
    errors = (logits.softmax(1) - targets).square()
    return errors.sum(1) if risk == "mse" else errors.mean(1)
