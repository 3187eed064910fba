"""Permutation importance: how much the loss rises when one input is shuffled."""

from typing import Any

import numpy as np

from models.arrays import Array
from models.features.rows import Rows
from models.metrics import weights_of
from models.tasks.reports import Importance
from models.tasks.tabular.head import Head
from models.tasks.tabular.predictor import TabularPredictor
from models.training.split import sample_rows

#: Rows scored over all shuffles together, and the bounds on one shuffle.
_ROW_BUDGET, _FEWEST_ROWS, _MOST_ROWS = 15_000, 100, 1_000


def rows_per_shuffle(columns: int) -> int:
    return int(np.clip(_ROW_BUDGET // columns, _FEWEST_ROWS, _MOST_ROWS))


def importances(
    predictor: TabularPredictor, head: Head, rows: Rows, y: Array, weights: Array | None, seed: int
) -> list[Importance]:
    inputs = predictor.inputs
    if inputs.is_one_file:
        return []
    chosen = sample_rows(np.arange(len(y)), rows_per_shuffle(len(inputs.specs)), seed)
    rows, y, weights = rows.take(chosen), y[chosen], weights_of(weights, chosen)
    shuffled = np.random.default_rng(seed).permutation(len(y))

    def loss(values: Array, objects: list[Any]) -> float:
        return head.mean_loss(
            y, predictor.outputs(Rows(values, objects, cache=rows.cache)), weights
        )

    values, objects = np.array(rows.values, order="C"), rows.objects
    usual, rises = loss(values, objects), {}
    for i, spec in enumerate(inputs.numeric):
        values[:, i] = rows.values[shuffled, i]
        rises[spec.name] = loss(values, objects) - usual
        values[:, i] = rows.values[:, i]
    for i, spec in enumerate(inputs.non_numeric):
        mixed = [rows.objects[i][row] for row in shuffled]
        rises[spec.name] = loss(values, [*objects[:i], mixed, *objects[i + 1 :]]) - usual
    rises = {name: rise if np.isfinite(rise) else 0.0 for name, rise in rises.items()}
    total = sum(max(rise, 0) for rise in rises.values()) or 1.0
    return [
        Importance(column=name, loss_increase=rise, share=max(rise, 0) / total)
        for name, rise in sorted(rises.items(), key=lambda pair: -pair[1])
    ]
