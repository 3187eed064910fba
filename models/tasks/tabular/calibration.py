"""Calibrate a regression's prediction intervals on the outputs that training held out."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Array, sample_rows
from models.family import Outputs
from models.features.inputs import Inputs
from models.insight.prediction_intervals import (
    HeldOut,
    IntervalState,
    calibrate,
    highest_level,
    predict_intervals,
)
from models.metrics import weights_of
from models.tables.cells import LARGEST_NUMBER
from models.tasks.reports import IntervalCheck

_MOST_ROWS, _CHECKED_LEVEL = 10_000, 0.9


@dataclass(frozen=True)
class Calibration:
    """Each array has an entry for every row of the table."""

    inputs: Inputs
    values: Array
    y: Array
    weights: Array | None

    def fit(self, outputs: Outputs) -> IntervalState:
        levels = [len(spec.categories or ()) for spec in self.inputs.numeric]
        return calibrate(self._held_out(outputs), levels, self.y)

    def check(self, before: Outputs | None, test: Outputs | None) -> IntervalCheck | None:
        """On the test rows, with intervals from the held-out rows before them."""
        if not (before and test) or highest_level(len(before.rows)) < _CHECKED_LEVEL:
            return None
        values, predicted, y, weights = self._held_out(test)
        low, high = predict_intervals(self.fit(before), values, predicted, _CHECKED_LEVEL).T
        covered = np.average((low <= y) & (y <= high), weights=weights)
        width = np.average(high - low, weights=weights)
        return IntervalCheck(level=_CHECKED_LEVEL, coverage=covered, mean_width=width)

    def _held_out(self, outputs: Outputs) -> HeldOut:
        some = sample_rows(np.arange(len(outputs.rows)), _MOST_ROWS, 0)
        # A polynomial can overflow on a row that lies far out.
        predicted = np.nan_to_num(outputs.values[some, 0]).clip(-LARGEST_NUMBER, LARGEST_NUMBER)
        rows = outputs.rows[some]
        return HeldOut(self.values[rows], predicted, self.y[rows], weights_of(self.weights, rows))
