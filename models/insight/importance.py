"""Permutation importance: how much the loss rises when one input is shuffled."""

from collections.abc import Sequence
from math import ceil, log

import numpy as np

from models.arrays import Array, sample_rows
from models.features.rows import Rows
from models.metrics import weights_of
from models.tasks.reports import Importance
from models.tasks.tabular.head import Head
from models.tasks.tabular.predictor import TabularPredictor

#: Rows scored over all shuffles together, and the bounds on one shuffle.
_ROW_BUDGET, _FEWEST_ROWS, _MOST_ROWS = 15_000, 100, 1_000
#: A wider table is first screened for so many columns, on fewer rows.
_MOST_COLUMNS, _SCREENING_ROWS, _KEPT_ONE_IN = 200, 32, 4


def _rows_per_shuffle(columns: int) -> int:
    return int(np.clip(_ROW_BUDGET // columns, _FEWEST_ROWS, _MOST_ROWS))


def rows_scored(columns: int) -> int:
    """About how many rows `importances` predicts."""
    rounds = max(0, ceil(log(columns / _MOST_COLUMNS, _KEPT_ONE_IN)))
    screened = rounds * _MOST_COLUMNS * _SCREENING_ROWS
    return screened + min(columns, _MOST_COLUMNS) * _rows_per_shuffle(columns)


class _Shuffler:
    def __init__(self, predictor: TabularPredictor, rows: Rows, seed: int) -> None:
        self._predictor, self._rows = predictor, rows
        self._order = np.random.default_rng(seed).permutation(len(rows))
        self._values = np.array(rows.values, order="C")

    def outputs(self, positions: Sequence[int]) -> Array:
        """With the inputs at these positions of `Inputs.ordered` shuffled together."""
        rows, values, width = self._rows, self._values, self._values.shape[1]
        numeric, objects = [x for x in positions if x < width], list(rows.objects)
        for i in (x - width for x in positions if x >= width):
            objects[i] = [objects[i][row] for row in self._order]
        values[:, numeric] = values[np.ix_(self._order, numeric)]
        # A copy, as outputs may be the rows' own values.
        outputs = self._predictor.outputs(Rows(values, objects, cache=rows.cache)).copy()
        values[:, numeric] = rows.values[:, numeric]
        return outputs


def _screened(predictor: TabularPredictor, rows: Rows, seed: int) -> list[int]:
    """The positions of the inputs that move the outputs most, found by successive halving.

    Each round shuffles a fixed number of groups, and keeps the inputs of the best. So the time
    grows about as the columns do, and not as their square.
    """
    random, left = np.random.default_rng(seed), np.arange(len(predictor.inputs.specs))
    while len(left) > _MOST_COLUMNS:
        seed = int(random.integers(2**31))
        some = rows.take(sample_rows(np.arange(len(rows)), _SCREENING_ROWS, seed))
        shuffler = _Shuffler(predictor, some, seed)
        usual, groups = (
            shuffler.outputs([]),
            np.array_split(random.permutation(left), _MOST_COLUMNS),
        )
        groups.sort(key=lambda x: -np.nansum((shuffler.outputs(x.tolist()) - usual) ** 2))
        left = np.concatenate(groups)[: max(len(left) // _KEPT_ONE_IN, _MOST_COLUMNS)]
    return sorted(left.tolist())


def importances(
    predictor: TabularPredictor, head: Head, rows: Rows, y: Array, weights: Array | None, seed: int
) -> list[Importance]:
    inputs = predictor.inputs
    if inputs.is_one_file:
        return []
    positions = _screened(predictor, rows, seed)
    chosen = sample_rows(np.arange(len(y)), _rows_per_shuffle(len(inputs.specs)), seed)
    y, weights = y[chosen], weights_of(weights, chosen)
    shuffler = _Shuffler(predictor, rows.take(chosen), seed)
    usual = head.mean_loss(y, shuffler.outputs([]), weights)
    rises = {
        inputs.ordered[i].name: head.mean_loss(y, shuffler.outputs([i]), weights) - usual
        for i in positions
    }
    rises = {name: rise if np.isfinite(rise) else 0.0 for name, rise in rises.items()}
    total = sum(max(rise, 0) for rise in rises.values()) or 1.0
    return [
        Importance(column=name, loss_increase=rise, share=max(rise, 0) / total)
        for name, rise in sorted(rises.items(), key=lambda pair: -pair[1])
    ]
