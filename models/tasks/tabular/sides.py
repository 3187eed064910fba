"""Rows whose side of the split is settled: by a column such as a zip's folders, or as synthetic."""

import numpy as np

from models.arrays import Array
from models.errors import InputError, quote, quote_all
from models.synthetic.mark import synthetic_rows
from models.tables.table import Table
from models.tasks.requests import SIDE_NAMES, SPLIT_COLUMN, Split
from models.training.split import Side

_SIDES = {"train": Side.FREE, "validation": Side.VALIDATION, "test": Side.TEST}


def _names(table: Table, column: str) -> list[str]:
    return table.texts(column).drop_nulls().unique().sort().to_list()


def find_split_column(table: Table, split: Split, targets: list[str]) -> str | None:
    """Unasked, only the one that a zip's folders give to a table of files."""
    if split.column is not None:
        return split.column
    kinds = {x.name: x.kind.cell for x in table.profile.columns if x.name not in targets}
    if bytes not in kinds.values() or kinds.get(SPLIT_COLUMN) is not str:
        return None
    is_known = all(x.lower() in SIDE_NAMES for x in _names(table, SPLIT_COLUMN))
    return SPLIT_COLUMN if is_known else None


def find_sides(table: Table, split: Split, column: str | None) -> Array | None:
    """None where every row is free. A side that the request gives no share is not kept apart."""
    sides = np.full(len(table), Side.FREE, np.int8)
    if column is not None:
        if unknown := [x for x in _names(table, column) if x.lower() not in SIDE_NAMES]:
            detail = f"{quote(column)} has {quote_all(unknown)}, and a side is one of"
            raise InputError("invalid_split", f"{detail} {quote_all(_SIDES)}.")
        named = table.texts(column).str.to_lowercase().replace(SIDE_NAMES).fill_null("")
        for name in ("validation", "test"):
            if getattr(split, name):
                sides[(named == name).to_numpy()] = _SIDES[name]
    sides[synthetic_rows(table)] = Side.SYNTHETIC
    if np.isin(sides, [Side.VALIDATION, Side.TEST]).all():
        detail = f"By {quote(column)}, no row with a target is for training."
        raise InputError("invalid_split", f'{detail} Set `"split": {{"method": "random"}}`.')
    return sides if (sides != Side.FREE).any() else None
