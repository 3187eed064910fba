"""Train a version's data in other ways, and measure each on validation rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from models.errors import InputError, ModelError
from models.family import Family
from models.insight.diagnosis import CurvePoint, error_name
from models.metrics import Metrics
from models.run import Run
from models.tasks.reports import Report
from models.training.data import TrainingSpec
from models.training.driver import SMALL_ROWS, run_folds

_MOST_REFERENCE_WEIGHTS = 300**2


class Change(NamedTuple):
    words: str = ""
    #: Of the options that turn one param, only the best is suggested.
    param: str | None = None


_NO_CHANGE = Change()


@dataclass
class Experiment:
    """A way to train, and how it did."""

    family: Family
    params: dict[str, Any]
    change: Change
    train: float
    validation: float
    rows: int

    def point(self, value: Any) -> CurvePoint:
        return CurvePoint(value=value, train=self.train, validation=self.validation)


class ExperimentRunner:
    def __init__(self, spec: TrainingSpec, report: Report, run: Run) -> None:
        self.spec, self._run = spec, run
        self.error = error_name(spec.task, report)
        small = report.rows["learned_from"] <= 3 * SMALL_ROWS and not spec.request.split.time
        self.folds = 4 if small and spec.family.is_quick else 1
        self._done = 0

    def _mean_error(self, folds: list[dict[str, Metrics]], part: str) -> float:
        metric = "rmse" if self.error == "rmse" else "accuracy"
        found: list[Any] = [x.get(part, {}).get(metric) for x in folds]
        if None in found:
            raise InputError(
                "too_few_rows", "The rows are too few, or too alike, to hold some out."
            )
        return float(np.sqrt(np.mean(np.square(found))) if metric == "rmse" else 1 - np.mean(found))

    def measure(
        self,
        params: dict[str, Any],
        change: Change = _NO_CHANGE,
        family: Family | None = None,
        share: float = 1,
    ) -> Experiment:
        spec = self.spec.varied(params, family)
        profiles = {name: table.profile for name, table in spec.tables.items()}
        most = _MOST_REFERENCE_WEIGHTS * (100 if spec.family is self.spec.family else 1)
        if change != _NO_CHANGE and spec.request.weights_needed(profiles) > most:
            raise InputError("model_too_large", "This would take too long to try.")
        self._done += 1
        # The number of fits is not known ahead, so progress closes in on the end.
        part = self._run.within(1 - 0.92 ** (self._done - 1), 1 - 0.92**self._done, "diagnose")
        folds = run_folds(spec.read(), spec.request.params, self.folds, part, share)
        self.naive = self._mean_error([x.baseline for x in folds], "validation")
        self.scored_rows = sum(x.rows["validation"] for x in folds)
        metrics = [x.metrics for x in folds]
        train, validation = (self._mean_error(metrics, part) for part in ("train", "validation"))
        return Experiment(spec.family, params, change, train, validation, folds[0].rows["train"])

    def attempt(self, *arguments: Any, **options: Any) -> list[Experiment]:
        """Like `measure`, with nothing where that does not fit this data, or is too large."""
        try:
            return [self.measure(*arguments, **options)]
        except ModelError:
            return []
