"""Transferable semantic augmentation (Li et al. 2021), in closed form."""

from torch import Tensor


def _class_means(values: Tensor, labels: Tensor, classes: int) -> Tensor:
    """K + 1 means, of which the last is that of the rows labelled K. A class with no row has mean 0."""
    sums = values.new_zeros(classes + 1, values.shape[1]).index_add(0, labels, values)
    counts = values.new_zeros(classes + 1).index_add(0, labels, values.new_ones(len(labels)))
    return sums / counts.clamp_min(1)[:, None]


def augmentation_margins(
    weight: Tensor, source: Tensor, source_labels: Tensor, target: Tensor, target_labels: Tensor
) -> Tensor:
    """At [y, c], u'Δμ_y + u'Σ_y u / 2, with u = w_c - w_y. Rows labelled K are left out.

    Added to the logits of a row of class y, these bound its expected cross-entropy under noise N(Δμ_y, Σ_y).
    Δμ_y is the class's target mean less its source mean, and Σ_y its target covariance. u'Σ_y u is the
    variance of u'z over the class, so no d × d matrix is needed.
    """
    classes = len(weight)
    source_means = _class_means(source, source_labels, classes)[:classes] @ weight.T
    scores = target @ weight.T
    margins = scores - scores.gather(1, target_labels.clamp_max(classes - 1)[:, None])
    means = _class_means(margins, target_labels, classes)
    deviations = margins - means.index_select(0, target_labels)
    variances = _class_means(deviations.square(), target_labels, classes)
    return (means + variances / 2)[:classes] - (source_means - source_means.diagonal()[:, None])
