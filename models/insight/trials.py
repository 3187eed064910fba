"""Fits that only measure. They never see the test rows, and work for any task."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from models.errors import ModelError
from models.family import Family
from models.run import Run
from models.tasks.base import Order
from models.tasks.reports import CrossValidation, Metrics, Report
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT
from models.tasks.split import TrialSplit

#: Up to this size one validation set says little, so cross-validation is the default.
SMALL_ROWS = 1_000
_USUAL_FOLDS = 5


def run_trial(
    order: Order, params: dict[str, Any], run: Run, family: Family | None = None, **window: Any
) -> Report:
    """`window` holds the fields of a `TrialSplit`. Another `family` takes over the request."""
    family = family or order.family
    fields = order.request.model_dump(include=set(family.request.model_fields), exclude={"search"})
    request = family.request.model_validate(fields | {"params": params, "refit": False})
    request.split = TrialSplit(**dict(request.split), **window)
    trial = replace(order, family=family, request=request)
    return family.task(order.task).training().train(trial, run).report


@dataclass
class Folds:
    """The same trial with each of several slices of the rows as its validation set."""

    reports: list[Report]

    @classmethod
    def run(
        cls, order: Order, params: dict[str, Any], count: int, run: Run, **options: Any
    ) -> Folds:
        windows: list[dict[str, Any]] = (
            [{"fold": i, "of": count} for i in range(count)] if count > 1 else [{}]
        )
        return cls(
            [
                run_trial(
                    order,
                    params,
                    run.within(i / count, (i + 1) / count).quiet(),
                    **options,
                    **window,
                )
                for i, window in enumerate(windows)
            ]
        )

    def values(self, part: str, metric: str) -> list[float]:
        found = (getattr(report.metrics, part).get(metric) for report in self.reports)
        return [value for value in found if value is not None]

    def summary(self, statistic: Any) -> Metrics:
        each = {
            name: self.values("validation", name) for name in self.reports[0].metrics.validation
        }
        return {name: float(statistic(own)) if own else None for name, own in each.items()}


def cross_validate(order: Order, report: Report, run: Run) -> CrossValidation | None:
    """With the params as they were settled, on all rows but the test rows."""
    split = order.request.split
    rows = sum(report.rows.get(x, 0) for x in ("train", "validation", "test"))
    count = split.folds
    if count is None:
        held_out = split.validation + split.test > 0
        count = _USUAL_FOLDS if held_out and rows <= SMALL_ROWS and order.family.is_quick else 0
    if count < 2 or order.fit_elsewhere or rows < FEWEST_ROWS_TO_SPLIT:
        return None
    try:
        folds = Folds.run(order, report.params, count, run.within(0, 1, "cross-validation"))
    except ModelError as error:
        report.warnings.append(f"Cross-validation was left out. {error.detail}")
        return None
    return CrossValidation(folds=count, mean=folds.summary(np.mean), std=folds.summary(np.std))
