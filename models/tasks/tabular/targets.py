"""The rows of a table that count, with their targets and weights."""

from typing import NamedTuple

import numpy as np

from models.arrays import Array
from models.errors import InputError, quote
from models.tables.table import Table
from models.tasks.tabular.head import Head


class Targets(NamedTuple):
    #: In the table. A row without a target, or of weight 0, is left out.
    positions: Array
    y: Array
    weights: Array | None
    without_target: int


def read_targets(head: Head, table: Table, may_be_none: bool = False) -> Targets:
    y, weights = head.targets(table), None
    counts = ~np.isnan(y.reshape(len(y), -1)).any(axis=1)
    if not (labelled := int(counts.sum())) and not may_be_none:
        raise InputError("invalid_target", "No row has a target.")
    if table.weight is not None:
        weights = table.numeric(table.weight)
        if (bad := counts & ~(weights >= 0)).any():
            found = "is missing" if np.isnan(x := weights[bad][0]) else f"is {x:g}"
            detail = f"Row {bad.argmax() + 1}: its weight {quote(table.weight)} {found}."
            raise InputError("invalid_weight", f"{detail} A weight is 0 or more.")
        counts &= weights > 0
        if not counts.any() and not may_be_none:
            raise InputError("invalid_weight", f"Every row's weight {quote(table.weight)} is 0.")
        weights = weights[counts]
    return Targets(np.flatnonzero(counts), y[counts], weights, len(y) - labelled)
