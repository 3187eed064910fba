"""Train a version's data in other ways, and measure each on validation rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from models.errors import InputError, ModelError
from models.family import Family
from models.insight.diagnosis import (
    error_name,
)
from models.insight.trials import SMALL_ROWS, Folds
from models.run import Run
from models.tasks.base import Order
from models.tasks.reports import Report

_MOST_REFERENCE_WEIGHTS = 300**2


class Change(NamedTuple):
    words: str = ""
    #: Of the options that turn one param, only the best is suggested.
    param: str | None = None


_NO_CHANGE = Change()


@dataclass
class Option:
    """A way to train, and how it did."""

    family: Family
    params: dict[str, Any]
    change: Change
    train: float
    validation: float
    rows: int


class Bench:
    def __init__(self, order: Order, report: Report, run: Run) -> None:
        self.order, self._run = order, run
        self.error = error_name(order.task, report)
        small = report.rows["learned_from"] <= 3 * SMALL_ROWS and not order.request.split.time
        self.folds = 4 if small and order.family.is_quick else 1
        self._done = 0

    def _errors(self, folds: Folds, part: str, side: str = "metrics") -> float:
        found = [
            getattr(getattr(x, side), part).get("rmse" if self.error == "rmse" else "accuracy")
            for x in folds.reports
        ]
        if None in found:
            raise InputError(
                "too_few_rows", "The rows are too few, or too alike, to hold some out."
            )
        return float(
            np.sqrt(np.mean(np.square(found))) if self.error == "rmse" else 1 - np.mean(found)
        )

    def measure(
        self,
        params: dict[str, Any],
        change: Change = _NO_CHANGE,
        family: Family | None = None,
        share: float = 1,
    ) -> Option:
        self._done += 1
        # The number of fits is not known ahead, so progress closes in on the end.
        part = self._run.within(1 - 0.92 ** (self._done - 1), 1 - 0.92**self._done, "diagnose")
        folds = Folds.run(self.order, params, self.folds, part, family=family, share=share)
        self.naive = self._errors(folds, "validation", "baseline")
        self.scored_rows = sum(report.rows["validation"] for report in folds.reports)
        errors = self._errors(folds, "train"), self._errors(folds, "validation")
        return Option(
            family or self.order.family, params, change, *errors, folds.reports[0].rows["train"]
        )

    def attempt(
        self,
        params: dict[str, Any],
        change: Change = _NO_CHANGE,
        family: Family | None = None,
        share: float = 1,
    ) -> list[Option]:
        """Nothing where the option does not fit this data, or is too large to try."""
        family = family or self.order.family
        try:
            request = family.request.model_construct(
                **dict(self.order.request) | {"params": family.params(**params)}
            )
            profiles = {name: table.profile for name, table in self.order.tables.items()}
            if share == 1 and request.weights_needed(profiles) > self._most_weights(family):
                return []
            return [self.measure(params, change, family, share)]
        except ModelError:
            return []

    def _most_weights(self, family: Family) -> float:
        return _MOST_REFERENCE_WEIGHTS * (100 if family is self.order.family else 1)
