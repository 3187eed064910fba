"""Where a model goes wrong: its worst rows, and the slices in which errors gather."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from models.arrays import Array
from models.features.inputs import Inputs, Rows
from models.features.spec import Input
from models.tables.profile import iso_time
from models.tasks.base import PredictOptions
from models.tasks.tabular.head import Head

_MOST_SHOWN = 10
_MOST_VALUES_SHOWN = 30
_FEWEST_ROWS = 10
#: Many slices are looked at, so one must stand out by this many standard errors.
_LEAST_EVIDENCE = 3.0


def analyze(
    head: Head, inputs: Inputs, rows: Rows, y: Array, outputs: Array, positions: Array
) -> dict[str, Any]:
    """`positions` are the rows' places in their dataset."""
    if (found := head.row_errors(y, outputs)) is None:
        return {}
    errors, badness = found
    worst = np.sort(np.argsort(-badness, kind="stable")[:_MOST_SHOWN])
    predicted = head.answer(outputs[worst], PredictOptions())["predictions"]
    listed = [
        {
            "row": int(positions[i]),
            "actual": head.actual(y[i]),
            "predicted": guess.item() if isinstance(guess, np.generic) else guess,
            "loss": float(badness[i]),
            "values": _values(inputs, rows, i),
        }
        for i, guess in zip(worst, predicted, strict=True)
    ]
    listed.sort(key=lambda entry: -entry["loss"])
    return {"worst_rows": listed, "error_slices": _slices(inputs, rows, errors)}


def _shown(spec: Input, value: float) -> Any:
    if np.isnan(value):
        return None
    if spec.categories is not None:
        return spec.categories[int(value)]
    return (
        iso_time(value)
        if spec.type == "datetime"
        else bool(value)
        if spec.type == "boolean"
        else float(value)
    )


def _values(inputs: Inputs, rows: Rows, row: int) -> dict[str, Any]:
    numeric = zip(inputs.numeric[:_MOST_VALUES_SHOWN], rows.values[row], strict=False)
    texts = zip(inputs.textual, rows.texts, strict=True)
    return {spec.name: _shown(spec, value) for spec, value in numeric} | {
        spec.name: own[row] and own[row][:200] for spec, own in texts if spec.type == "text"
    }


def _divisions(spec: Input, column: Array) -> Iterator[tuple[Array, Any]]:
    """Ways to put the rows in groups, with 0 for missing, and the words for a group."""
    present = column[~np.isnan(column)]
    if spec.categories is not None or spec.type == "boolean":
        codes = np.fmax(column, -1).astype(int) + 1
        yield codes, lambda group: {"value": _shown(spec, group - 1 if group else np.nan)}
    elif len(present):
        for count in (2, 4, 10):
            starts = np.unique(np.quantile(present, np.arange(count) / count, method="lower"))
            groups = np.where(np.isnan(column), 0, np.searchsorted(starts, column, "right"))

            def words(group: int, groups: Array = groups) -> dict[str, Any]:
                own = column[groups == group]
                return (
                    {"from": _shown(spec, own.min()), "to": _shown(spec, own.max())}
                    if group
                    else {"value": None}
                )

            yield groups, words


def _slices(inputs: Inputs, rows: Rows, errors: Array) -> list[dict[str, Any]]:
    """The clearest slice of each number, and up to three values of each category."""
    total, found = errors.sum(), []
    if not errors.std() > 1e-9 * (1 + total / len(errors)):
        return []
    for spec, column in zip(inputs.numeric, rows.values.T, strict=True):
        own = []
        for groups, words in _divisions(spec, column):
            sizes, sums = np.bincount(groups), np.bincount(groups, errors)
            spread = errors.std() * np.sqrt(np.maximum(sizes * (1 - sizes / len(errors)), 1e-9))
            evidence = (sums - sizes * errors.mean()) / spread
            for group in np.flatnonzero((sizes >= _FEWEST_ROWS) & (evidence > _LEAST_EVIDENCE)):
                figures = {
                    "rows": int(sizes[group]),
                    "share_of_rows": float(sizes[group] / len(errors)),
                    "share_of_errors": float(sums[group] / total),
                    "error": float(sums[group] / sizes[group]),
                    "overall_error": float(errors.mean()),
                }
                own.append((evidence[group], {"column": spec.name, **words(group), **figures}))
        found += sorted(own, key=lambda pair: -pair[0])[: 1 if spec.categories is None else 3]
    return [entry for _, entry in sorted(found, key=lambda pair: -pair[0])[:_MOST_SHOWN]]
