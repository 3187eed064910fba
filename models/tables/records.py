"""Rows of JSON values as a frame."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from models.tables.cells import as_text, join_tags, read_each


def frame_of(records: Sequence[dict[str, Any]], keys: list[str], names: list[str]) -> pl.DataFrame:
    columns = zip(names, keys, strict=True)
    return pl.DataFrame([_series(name, [x.get(key) for x in records]) for name, key in columns])


def _series(name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {bool}:
        return pl.Series(name, values, pl.Boolean)
    if kinds and kinds <= {int, float} and all(abs(x) < 2**63 for x in values if type(x) is int):
        return pl.Series(name, values, pl.Int64 if kinds == {int} else pl.Float64, strict=False)
    return pl.Series(name, read_each(values, lambda x: as_text(join_tags(x)), name), pl.String)
