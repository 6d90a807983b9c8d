"""Logistic regression and skada's methods, on all the columns and frozen features that `auto` gets."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import skada
from numpy.typing import NDArray
from scipy.stats import rankdata
from skada import metrics
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.pipeline import Pipeline

from uda_core.cache import cache_file
from uda_core.inputs.rows import Rows
from uda_core.selection.vectors import standardised

if TYPE_CHECKING:
    from sweeps.spaces.runs import Prepared

# As in skada-bench, wide tables are reduced first. CORAL and its like take the cube of the columns.
_MOST_COLUMNS = 256
_SUBSPACE = 32
_TARGET = -2
PLAIN, ON_RANKS = "logistic regression", "logistic regression on ranks"
METHODS: dict[str, Callable] = {
    "CORAL": lambda model, width: skada.make_da_pipeline(skada.CORALAdapter(), model),
    "LinearOTMapping": lambda model, width: skada.make_da_pipeline(skada.LinearOTMappingAdapter(), model),
    "OTMapping": lambda model, width: skada.make_da_pipeline(skada.OTMappingAdapter(), model),
    "EntropicOTMapping": lambda model, width: skada.make_da_pipeline(
        skada.EntropicOTMappingAdapter(reg_e=0.05, norm="median"), model
    ),
    "SubspaceAlignment": lambda model, width: skada.make_da_pipeline(
        skada.SubspaceAlignmentAdapter(min(_SUBSPACE, width)), model
    ),
    "DiscriminatorReweight": lambda model, width: skada.make_da_pipeline(
        skada.DiscriminatorReweightAdapter(), model
    ),
    "NearestNeighborReweight": lambda model, width: skada.make_da_pipeline(
        skada.NearestNeighborReweightAdapter(laplace_smoothing=True), model
    ),
}
SCORERS = {
    "PredictionEntropyScorer": metrics.PredictionEntropyScorer,
    "SoftNeighborhoodDensity": metrics.SoftNeighborhoodDensity,
    "ImportanceWeightedScorer": metrics.ImportanceWeightedScorer,
}


class _Regression(LogisticRegression):
    """Some of skada's weights are all tiny, which would act as a far stronger penalty."""

    def fit(self, X: NDArray, y: NDArray, sample_weight: NDArray | None = None) -> Self:
        return super().fit(X, y, None if sample_weight is None else sample_weight / sample_weight.mean())


def run_peers(prepared: "Prepared", path: Path) -> None:
    """Store each peer's predictions, and what each of skada's scorers makes of its methods."""
    inputs = list(prepared.data.values())
    source, target = (
        np.hstack([Rows(cache_file(getattr(each, side))).all() for each in inputs]).astype(np.float32)
        for side in ("source", "target")
    )
    labels, in_validation = Rows(cache_file(inputs[0].source_labels)).all().T
    trained = in_validation == 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ranked = _reduced(*(rankdata(rows, axis=0) / len(rows) * 12**0.5 for rows in (source, target)))
        source, target = _reduced(standardised(source, source), standardised(target, source))
        plain = _tuned(source, labels)
        found = {PLAIN: plain.predict(target), ON_RANKS: _tuned(ranked[0], labels).predict(ranked[1])}
        for name, build in METHODS.items():
            # Where a method breaks down, it is credited with the plain answer.
            found |= {name: found[PLAIN]} | {f"{title}/{name}": np.nan for title in SCORERS}
            with suppress(ValueError):
                pipeline = _fitted(build, plain, source, labels, target)
                found[name] = pipeline.predict(target, sample_domain=np.full(len(target), _TARGET))
                # A scorer needs source rows that the model has not seen.
                pipeline = _fitted(build, plain, source[trained], labels[trained], target)
                rows, classes, domains = _packed(source[~trained], labels[~trained], target)
                for title, scorer in SCORERS.items():
                    found[f"{title}/{name}"] = scorer()(pipeline, rows, classes, sample_domain=domains)
    np.savez(unfinished := path.with_name("unfinished.npz"), **found)
    unfinished.rename(path)


def label_free_search(source: NDArray, labels: NDArray, target: NDArray) -> NDArray:
    """Only what a user of skada needs for an answer, by the scorer that does best on this benchmark."""
    trained = np.random.default_rng(0).random(len(source)) > 0.1
    source, target = _reduced(standardised(source, source), standardised(target, source))
    plain, scores = _tuned(source, labels), {}
    rows, classes, domains = _packed(source[~trained], labels[~trained], target)
    for name, build in METHODS.items():
        with suppress(ValueError):
            pipeline = _fitted(build, plain, source[trained], labels[trained], target)
            scores[name] = metrics.ImportanceWeightedScorer()(pipeline, rows, classes, sample_domain=domains)
    best = _fitted(
        METHODS[max(scores, key=lambda name: np.nan_to_num(scores[name]))], plain, source, labels, target
    )
    return best.predict(target, sample_domain=np.full(len(target), _TARGET))


def _fitted(build: Callable, plain: LogisticRegressionCV, *task: NDArray) -> Pipeline:
    rows, classes, domains = _packed(*task)
    model = _Regression(alpha=plain.alpha_, max_iter=300)
    pipeline = build(
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True), rows.shape[1]
    )
    return pipeline.fit(rows, classes, sample_domain=domains)


def _reduced(source: NDArray, target: NDArray) -> tuple[NDArray, NDArray]:
    both = np.vstack([source, target])
    if both.shape[1] > _MOST_COLUMNS:
        both = PCA(min(_MOST_COLUMNS, len(both)), random_state=0).fit_transform(both)
    return both[: len(source)].astype(np.float64), both[len(source) :].astype(np.float64)


def _tuned(rows: NDArray, labels: NDArray) -> LogisticRegression:
    """With the penalty that predicts the source best."""
    strengths = np.array([3, 30, 300]) / rows.var(0).sum()
    return LogisticRegressionCV(alphas=1 / strengths, cv=3, max_iter=300, scoring="accuracy").fit(
        rows, labels
    )


def _packed(source: NDArray, labels: NDArray, target: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """As skada takes them: the target's labels are -1, and its domain is negative."""
    domains = np.r_[np.ones(len(source), int), np.full(len(target), _TARGET)]
    return np.vstack([source, target]), np.r_[labels, np.full(len(target), -1)], domains
