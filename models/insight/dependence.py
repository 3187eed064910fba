"""Partial dependence: the mean prediction for some rows, as one column takes each of its values."""

from itertools import islice

import numpy as np

from models.arrays import Array, sample_rows
from models.features.rows import Rows
from models.tables.columns import Input
from models.tasks.reports import DependencePoint, PartialDependence
from models.tasks.tabular.predictor import TabularPredictor

_MOST_COLUMNS, _MOST_VALUES, _MOST_CLASSES = 20, 15, 10
#: Rows predicted for all curves together, and the bounds on those behind one point.
_ROW_BUDGET, _FEWEST_ROWS, _MOST_ROWS = 5_000, 20, 200


def partial_dependence(
    predictor: TabularPredictor, rows: Rows, columns: list[str], seed: int
) -> list[PartialDependence]:
    """`columns` are in the order of their importance. Text has no curve."""
    places = {spec.name: i for i, spec in enumerate(predictor.inputs.numeric)}
    followed = dict(islice(predictor.head.followed_outputs().items(), _MOST_CLASSES))
    chosen = [places[name] for name in columns if name in places][:_MOST_COLUMNS]
    grids = {i: _grid(predictor.inputs.numeric[i], rows.values[:, i]) for i in chosen}
    if not (followed and (points := sum(map(len, grids.values())))):
        return []
    most = int(np.clip(_ROW_BUDGET // points, _FEWEST_ROWS, _MOST_ROWS))
    rows, curves = rows.take(sample_rows(np.arange(len(rows)), most, seed)), []
    for i, grid in ((i, grid) for i, grid in grids.items() if len(grid)):
        spec, values = predictor.inputs.numeric[i], np.tile(rows.values, (len(grid), 1))
        values[:, i] = grid.repeat(len(rows))
        repeated = Rows(values, [list(x) * len(grid) for x in rows.objects], cache=rows.cache)
        means = predictor.outputs(repeated).reshape(len(grid), len(rows), -1).mean(axis=1)
        for output, label in followed.items():
            pairs = zip(grid.tolist(), means[:, output].tolist(), strict=True)
            shown = [DependencePoint(value=spec.json_value(x), prediction=y) for x, y in pairs]
            curves.append(PartialDependence(column=spec.name, label=label, points=shown))
    return curves


def _grid(spec: Input, column: Array) -> Array:
    """A category's commonest values, or a number's values at even shares of the rows."""
    values, counts = np.unique_counts(column[~np.isnan(column)])
    if spec.categories is not None or len(values) <= _MOST_VALUES:
        return np.sort(values[np.argsort(-counts, kind="stable")[:_MOST_VALUES]])
    shares = np.linspace(0.01, 0.99, _MOST_VALUES)
    return np.unique(values[counts.cumsum().searchsorted(shares * counts.sum())])
