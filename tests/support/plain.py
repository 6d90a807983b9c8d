"""The papers' equations, a row at a time and in double precision. Nothing here uses the product's code."""

import math

import torch


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def softmax(row):
    powers = row.double().exp()
    return powers / powers.sum()


def entropy(probabilities):
    return -(probabilities * probabilities.log()).sum()


def cross_entropy(logits, labels):
    return mean(-softmax(row)[label].log() for row, label in zip(logits, labels, strict=True))


def progressive(progress):
    return 2 / (1 + math.exp(-10 * progress)) - 1


def _squared_distances(first, second):
    return ((first.double()[:, None] - second.double()[None]) ** 2).sum(2)


def bandwidth(*groups):
    rows = torch.cat(groups).detach()
    return _squared_distances(rows, rows).sum() / (len(rows) * (len(rows) - 1))


def mmd(first, second, base=None, *, unbiased=False):
    base = bandwidth(first, second) if base is None else base

    def kernel(left, right):
        return sum((-_squared_distances(left, right) / (2**power * base)).exp() for power in range(-2, 3))

    def within(rows):
        values = kernel(rows, rows)
        return values[~torch.eye(len(rows), dtype=torch.bool)].mean() if unbiased else values.mean()

    return within(first) + within(second) - 2 * kernel(first, second).mean()


def disparity(source, source_adversary, target, target_adversary, gamma):
    """E-MixNet's Eq 12, 13 and 15, with the paper's sign: the adversary maximises it."""
    on_source = cross_entropy(source_adversary, [row.argmax() for row in source])
    on_target = mean(
        (1 - softmax(adversary)[row.argmax()]).log()
        for row, adversary in zip(target, target_adversary, strict=True)
    )
    return on_target - gamma * on_source


def squared_error(logits, targets):
    return mean(((softmax(row) - target) ** 2).sum() for row, target in zip(logits, targets, strict=True))


def domain_cross_entropy(source, target, source_weights=None, target_weights=None):
    def side(losses, weights):
        weights = weights or [1] * len(losses)
        return sum(loss * weight for loss, weight in zip(losses, weights, strict=True)) / sum(weights)

    on_source = side([-logit.double().sigmoid().log() for logit in source.flatten()], source_weights)
    on_target = side([-(1 - logit.double().sigmoid()).log() for logit in target.flatten()], target_weights)
    return (on_source + on_target) / 2


def symnets_heads(source, target, labels):
    classes = source.shape[1] // 2
    return (
        cross_entropy(source[:, :classes], labels)
        + cross_entropy(source[:, classes:], labels)
        - mean(softmax(row)[:classes].sum().log() for row in source)
        - mean(softmax(row)[classes:].sum().log() for row in target)
    )


def symnets_features(source, target, labels, weight):
    classes = source.shape[1] // 2
    on_source = (cross_entropy(source, labels) + cross_entropy(source, labels + classes)) / 2
    halves = [softmax(row).split(classes) for row in target]
    confusion = -mean(first.sum().log() + second.sum().log() for first, second in halves) / 2
    return on_source + weight * (confusion + mean(entropy(first + second) for first, second in halves))


def consistency(source, pseudo_domain, labels, bilinear):
    """DADA's Eq 1 for one pseudo domain, with the exponential and the log of InfoNCE."""
    total = 0
    for i, generated in enumerate(pseudo_domain.double()):
        similarity = [(row @ bilinear.double() @ generated).exp() for row in source.double()]
        negatives = sum(similarity[k] for k in range(len(source)) if labels[k] != labels[i])
        total = total - (similarity[i] / (similarity[i] + negatives)).log()
    return total


def mapped_labels(target, pseudo_domains, classifier):
    """DADA's Eq 6 and the vote that follows it."""
    shifts = [mean(domain) - mean(target) for domain in pseudo_domains]
    return [int(mean(softmax(classifier(row + shift)) for shift in shifts).argmax()) for row in target]


def information_loss(logits):
    probabilities = [softmax(row) for row in logits]
    return mean(map(entropy, probabilities)) - entropy(mean(probabilities))


def assert_close(found, expected):
    found, expected = (torch.as_tensor(value).detach().double() for value in (found, expected))
    torch.testing.assert_close(found, expected, rtol=2e-4, atol=2e-5)
