"""The comparison methods' equations as they are printed. Nothing here uses the product's code."""

import torch

from tests.support import plain


def probabilities(logits):
    return torch.stack([plain.softmax(row) for row in logits])


def mean_entropy(logits):
    return plain.mean(map(plain.entropy, probabilities(logits)))


def tensor_mmd(features, logits):
    products = torch.stack([torch.outer(z, v).flatten() for z, v in zip(features, logits, strict=True)])
    return plain.mmd(*products.chunk(2), unbiased=True)


def mean_singular_value(logits):
    matrix = probabilities(logits)
    return torch.linalg.eigvalsh(matrix.T @ matrix)[-min(matrix.shape) :].sqrt().mean()


def class_confusion(logits):
    matrix = probabilities(logits)
    weights = torch.stack([1 + (-plain.entropy(row)).exp() for row in matrix.detach()])
    confusion = matrix.T @ torch.diag(len(weights) * weights / weights.sum()) @ matrix
    confusion = confusion / confusion.sum(1, keepdim=True)
    return (confusion.sum() - confusion.trace()) / len(confusion)


def augmentation_margins(weight, source, source_labels, target, target_labels):
    weight, margins = weight.double(), []
    for label, own in enumerate(weight):
        rows = target[target_labels == label].double()
        rows = rows if len(rows) else torch.zeros_like(own)[None]
        shift = rows.mean(0) - source[source_labels == label].double().mean(0)
        covariance = plain.mean(torch.outer(row, row) for row in rows - rows.mean(0))
        margins.append(torch.stack([u @ shift + u @ covariance @ u / 2 for u in weight - own]))
    return torch.stack(margins)
