"""Domain adaptation as a scikit-learn estimator."""

from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from sweeps.answers.exporting import export_choice
from sweeps.answers.pool import Pool
from sweeps.api import sweep_results
from sweeps.record.store import Record
from uda_core.datasets.names import class_name
from uda_core.datasets.tables.memory import label_texts
from uda_core.export.folder import ONNX, check_free
from uda_core.export.model import Model
from uda_core.files import write_whole


class Adapter(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns from a labelled source and an unlabelled target, and labels rows that are like the target's.

    Rows are a 2-D array, a data frame or a list of texts. `fit` runs the sweep `space`, with any other
    `flags` of `run_sweep`. With `out`, the record is kept there, and a stopped `fit` goes on from it.
    After fitting, `results_` has a row for each run.
    """

    def __init__(
        self,
        space: str | PathLike[str] = "auto",
        *,
        out: str | PathLike[str] | None = None,
        flags: Mapping[str, Any] | None = None,
    ) -> None:
        self.space = space
        self.out = out
        self.flags = flags

    def fit(self, X_source: Any, y_source: Any, X_target: Any) -> Self:
        data = {"dataset": {"source": (X_source, y_source), "target": X_target}, "tasks": "source:target"}
        with TemporaryDirectory() as scratch:
            out, model = Path(self.out or Path(scratch, "sweep")).expanduser(), Path(scratch, "model")
            results = sweep_results(
                self.space, out, {**(self.flags or {}), **data}, keeps_record=bool(self.out)
            )
            record = Record(out)
            if not record.answer(task=0):
                causes = [run.cause for run in record.failed_runs()] or ["all diverged"]
                raise RuntimeError(f"no run finished: {causes[0]}")
            pool = Pool(record, task=0)
            card = export_choice(pool, pool.answer, model)
            files = {
                each.relative_to(model): each.read_bytes() for each in model.rglob("*") if each.is_file()
            }
        self.__dict__.pop("_model", None)
        self.results_, self._files = results, files
        self.classes_ = np.unique(np.asarray(y_source))
        self._places = [card.classes.index(class_name(str(text))) for text in label_texts(self.classes_)]
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        """A column for each of `classes_`."""
        check_is_fitted(self)
        return self._model.predict_proba(X)[:, self._places]

    def predict(self, X: Any) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[likeliest])

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the model as `uda-sweep export` does, for `uda-sweep predict` or `Model`."""
        check_is_fitted(self)
        check_free(Path(folder).expanduser())
        # It would serve the model that is being replaced.
        Path(folder, ONNX).expanduser().unlink(missing_ok=True)
        for name, content in sorted(self._files.items()):
            write_whole(Path(folder).expanduser() / name, content)

    @cached_property
    def _model(self) -> Model:
        with TemporaryDirectory() as folder:
            self.save(folder)
            # Any code in it is what the caller gave to `fit`.
            return Model(folder, trust_code=True)

    def __getstate__(self) -> dict[str, Any]:
        """The model's files are pickled, and not its modules, so that later versions can load it."""
        return {name: value for name, value in super().__getstate__().items() if name != "_model"}
