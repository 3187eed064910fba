"""Train a version's data in other ways, and measure each on validation rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from models.errors import InputError, ModelError
from models.family import Family
from models.insight.diagnosis import CurvePoint, ErrorName, error_name
from models.metrics import Metrics
from models.run import Run
from models.tasks.params import refuse_unused
from models.tasks.reports import Report
from models.training.data import TrainingSpec
from models.training.driver import SMALL_ROWS, run_folds

_MOST_REFERENCE_WEIGHTS = 300**2
#: A class of two rows has a huge weight, and yet the other classes' rows still show something.
_LEAST_EFFECTIVE_SHARE = 0.15


class Change(NamedTuple):
    description: str = ""
    #: Of the experiments that vary one param, only the best is suggested.
    param: str | None = None
    keeps_goals: bool = True


_NO_CHANGE = Change()


class Errors(NamedTuple):
    train: float
    validation: float
    #: Of a naive answer, on the validation rows.
    naive: float


@dataclass
class Experiment:
    """A way to train, and how it did."""

    family: Family
    params: dict[str, Any]
    change: Change
    errors: dict[ErrorName, Errors]
    rows: int
    #: The validation rows of all folds. Where classes have weights, fewer count.
    scored_rows: float

    def point(self, value: Any, error: ErrorName) -> CurvePoint:
        train, validation, _ = self.errors[error]
        return CurvePoint(value=value, train=train, validation=validation)


class ExperimentRunner:
    def __init__(self, spec: TrainingSpec, report: Report, has_baseline: bool, run: Run) -> None:
        self.spec, self._run = spec, run
        #: What the version minimizes, and what the figures are shown in.
        self.loss = error_name(spec.task, report, has_baseline=False)
        self.shown = error_name(spec.task, report, has_baseline)
        data = spec.read()
        self.by_time = data.keys.times is not None
        self._effective_share = max(data.effective_share(), _LEAST_EFFECTIVE_SHARE)
        few = self._effective_share * data.keys.count <= 3 * SMALL_ROWS
        self.folds = 4 if few and spec.family.is_quick and not self.by_time else 1
        self._done = 0

    def _mean(self, error: ErrorName, folds: list[dict[str, Metrics]], part: str) -> float:
        accuracy = "weighted_accuracy" if self.loss == "weighted_log_loss" else "accuracy"
        metric = accuracy if error == "error_rate" else error
        found: list[Any] = [x.get(part, {}).get(metric) for x in folds]
        if None in found:
            raise InputError(
                "too_few_rows", "The rows are too few, or too alike, to hold some out."
            )
        if error == "rmse":
            return float(np.sqrt(np.mean(np.square(found))))
        return float(1 - np.mean(found) if error == "error_rate" else np.mean(found))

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
        if change != _NO_CHANGE:
            spec.request.resolve(profiles, spec.task)
            refuse_unused([spec.request.params], spec.request.situation(profiles, spec.task))
            if spec.request.weights_needed(profiles) > most:
                raise InputError("model_too_large", "This would take too long to try.")
        self._done += 1
        # The number of fits is not known ahead, so progress closes in on the end.
        part = self._run.within(1 - 0.92 ** (self._done - 1), 1 - 0.92**self._done, "diagnose")
        folds = run_folds(spec.read(), spec.request.params, self.folds, part, share)
        metrics, baseline = [x.metrics for x in folds], [x.baseline for x in folds]
        sides = (metrics, "train"), (metrics, "validation"), (baseline, "validation")
        errors = {x: Errors(*(self._mean(x, *y) for y in sides)) for x in (self.loss, self.shown)}
        scored = self._effective_share * sum(x.rows["validation"] for x in folds)
        return Experiment(spec.family, params, change, errors, folds[0].rows["train"], scored)

    def attempt(self, *arguments: Any, **options: Any) -> list[Experiment]:
        """Like `measure`, with nothing where that does not fit this data, or is too large."""
        try:
            return [self.measure(*arguments, **options)]
        except ModelError, ValidationError:
            return []
