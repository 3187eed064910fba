"""Where a model goes wrong: its worst rows, and the slices in which errors gather."""

from typing import Any

import numpy as np

from models.arrays import Array
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.insight.slices import as_shown, error_slices
from models.tasks.base import PredictOptions
from models.tasks.tabular.head import Head

_MOST_SHOWN = 10
_MOST_VALUES_SHOWN = 30


def analyze(
    head: Head, inputs: Inputs, rows: Rows, y: Array, outputs: Array, positions: Array
) -> dict[str, Any]:
    """`positions` are the rows' places in their dataset."""
    if (found := head.row_errors(y, outputs)) is None:
        return {}
    errors, badness = found
    worst = _highest(badness)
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
    return {"worst_rows": listed, "error_slices": error_slices(inputs, rows, errors)}


def _highest(values: Array) -> Array:
    """Increasing positions. Among equals the earlier rows count."""
    candidates = np.flatnonzero(~(values < np.sort(values)[-_MOST_SHOWN:][0]))
    return np.sort(candidates[np.argsort(-values[candidates], kind="stable")[:_MOST_SHOWN]])


def _values(inputs: Inputs, rows: Rows, row: int) -> dict[str, Any]:
    numeric = zip(inputs.numeric[:_MOST_VALUES_SHOWN], rows.values[row], strict=False)
    objects = zip(inputs.non_numeric, rows.objects, strict=True)
    return {spec.name: as_shown(spec, value) for spec, value in numeric} | {
        spec.name: own[row] and own[row][:200] for spec, own in objects if spec.kind.cell is str
    }
