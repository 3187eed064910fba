"""Split rows into groups by one column, so that each can be measured."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from models.arrays import Array
from models.tasks.breakdown import Label

MOST_GROUPS = 30
_WORST_KEPT, _RANGES = 10, 10


@dataclass
class Group:
    rows: Array
    #: A value, a range with both ends in it, or neither for the rest. None is a missing value.
    bounds: dict[str, Label | None]


def group_rows(values: pl.Series, losses: Array) -> list[Group]:
    """By value, or for many numbers or dates by decile.

    Of many categories, those with the most excess loss are kept, and then the largest.
    """
    if values.dtype == pl.String and values.n_unique() > MOST_GROUPS:
        numbers = values.cast(pl.Float64, strict=False)
        # Codes such as 007 or 10115 are no amounts, but only the first kind can be told.
        is_amount = numbers.null_count() == values.null_count() and numbers.is_finite().all()
        values = numbers if is_amount and not values.str.contains(r"^0\d").any() else values
    frame = pl.DataFrame({"value": values, "loss": losses - losses.mean()}).with_row_index("rows")
    if values.dtype != pl.String and values.n_unique() > MOST_GROUPS:
        decile = (pl.col("value").rank("min") - 1).cast(int) * _RANGES // values.count()
        ends = {"from": pl.col("value").min(), "to": pl.col("value").max()}
        ranges = frame.group_by(decile.alias("decile")).agg("rows", **ends).sort("decile")
        return [
            _group(rows, {"value": None} if low is None else {"from": low, "to": high})
            for _, rows, low, high in ranges.iter_rows()
        ]
    excess = pl.col("loss").sum() / pl.len().sqrt()
    found = frame.group_by("value").agg("rows", size=pl.len(), excess=excess)
    is_worst = pl.col("excess").rank("ordinal", descending=True) <= _WORST_KEPT
    found = found.sort("value").sort(is_worst, "size", descending=True, maintain_order=True)
    kept = found[:MOST_GROUPS].sort("value").select("rows", "value")
    groups = [_group(rows, {"value": value}) for rows, value in kept.iter_rows()]
    if len(found) > MOST_GROUPS:
        groups.append(_group(found["rows"][MOST_GROUPS:].explode().sort().to_list(), {}))
    return groups


def _group(rows: list[int], bounds: dict[str, object]) -> Group:
    return Group(np.array(rows), {name: _shown(x) for name, x in bounds.items()})


def _shown(value: object) -> Label | None:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, Label | None) else str(value).replace(" ", "T")
