"""Error analysis: the worst rows, and slices of a column with more error than chance."""

from collections.abc import Iterator
from heapq import nlargest
from itertools import pairwise
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from models.arrays import Array
from models.features.inputs import Inputs
from models.features.rows import Rows, with_missing_first
from models.tables.columns import Input
from models.tasks.base import PredictOptions
from models.tasks.tabular.head import Head

_MOST_SHOWN = 10
_MOST_VALUES_SHOWN = 30
_FEWEST_ROWS = 10
#: Many slices are looked at, so one must stand out by this many standard errors.
_LEAST_Z_SCORE = 3.0


def analyze(
    head: Head, inputs: Inputs, rows: Rows, y: Array, outputs: Array, positions: Array
) -> dict[str, Any]:
    """`positions` are the rows' places in their dataset."""
    if (found := head.row_errors(y, outputs)) is None:
        return {}
    errors, losses = found
    worst = _highest(losses)
    predicted = head.answer(outputs[worst], PredictOptions())["predictions"]
    listed = [
        {
            "row": int(positions[i]),
            "actual": head.actual(y[i]),
            "predicted": guess.item() if isinstance(guess, np.generic) else guess,
            "loss": float(losses[i]),
            "values": _values(inputs, rows, i),
        }
        for i, guess in zip(worst, predicted, strict=True)
    ]
    listed.sort(key=lambda entry: -entry["loss"])
    return {"worst_rows": listed, "error_slices": error_slices(inputs, rows, errors)}


def _highest(values: Array) -> Array:
    """Increasing positions. Among equals the earlier rows count."""
    candidates = np.flatnonzero(~(values < np.sort(values)[-_MOST_SHOWN:][0]))
    return np.sort(candidates[np.argsort(-values[candidates], kind="stable")[:_MOST_SHOWN]])


def _values(inputs: Inputs, rows: Rows, row: int) -> dict[str, Any]:
    numeric = zip(inputs.numeric[:_MOST_VALUES_SHOWN], rows.values[row], strict=False)
    objects = zip(inputs.non_numeric, rows.objects, strict=True)
    return {spec.name: spec.json_value(value) for spec, value in numeric} | {
        spec.name: texts[row] and texts[row][:200]
        for spec, texts in objects
        if spec.kind.cell is str
    }


class _Slice(NamedTuple):
    rows: int
    errors: float
    bounds: dict[str, Any]


def _by_value(spec: Input, column: Array, errors: Array) -> Iterator[_Slice]:
    groups = with_missing_first(column)
    sizes, sums = np.bincount(groups), np.bincount(groups, errors)
    for group in np.flatnonzero(sizes).tolist():
        value = spec.json_value(group - 1 if group else np.nan)
        yield _Slice(int(sizes[group]), float(sums[group]), {"value": value})


def _by_range(spec: Input, column: Array, errors: Array) -> Iterator[_Slice]:
    """The missing values, and the halves, quarters and tenths of the others."""
    ordered = np.sort(column[~np.isnan(column)])
    if not len(ordered):
        return
    divisions = [np.unique(ordered[np.arange(n) * (len(ordered) - 1) // n]) for n in (2, 4, 10)]
    edges, groups = np.unique(np.concatenate(divisions)), np.zeros(len(column), np.uint8)
    # With so few edges, this is several times quicker than a search.
    for edge in edges:
        groups += column >= edge
    sizes = np.bincount(groups).cumsum().tolist()
    sums = np.bincount(groups, errors).cumsum().tolist()
    yield _Slice(sizes[0], sums[0], {"value": None})
    for starts in divisions:
        for low, high in pairwise([*np.searchsorted(edges, starts), len(edges)]):
            last = ordered[sizes[high] - sizes[0] - 1]
            bounds = {"from": spec.json_value(edges[low]), "to": spec.json_value(last)}
            yield _Slice(sizes[high] - sizes[low], sums[high] - sums[low], bounds)


def error_slices(inputs: Inputs, rows: Rows, errors: Array) -> list[dict[str, Any]]:
    """The clearest slice of each number, and up to three values of each category."""
    count, mean, deviation = len(errors), float(errors.mean()), float(errors.std())
    if not deviation > 1e-9 * (1 + mean):
        return []

    def z_score(part: _Slice) -> float:
        spread = deviation * sqrt(max(part.rows * (1 - part.rows / count), 1e-9))
        return (part.errors - part.rows * mean) / spread if part.rows >= _FEWEST_ROWS else 0.0

    found = []
    for spec, column in zip(inputs.numeric, rows.values.T, strict=True):
        divide = _by_value if spec.type in ("category", "boolean") else _by_range
        slices = divide(spec, np.ascontiguousarray(column), errors)
        clearest = nlargest(1 if spec.categories is None else 3, slices, z_score)
        found += [(spec.name, x) for x in clearest if z_score(x) > _LEAST_Z_SCORE]
    return [
        {
            "column": name,
            **part.bounds,
            "rows": part.rows,
            "share_of_rows": part.rows / count,
            "share_of_errors": part.errors / (mean * count),
            "error": part.errors / part.rows,
            "overall_error": mean,
        }
        for name, part in nlargest(_MOST_SHOWN, found, lambda pair: z_score(pair[1]))
    ]
