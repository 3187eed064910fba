"""Outcomes as the prediction log stores them: one JSON text per row, whatever the target is."""

import numpy as np
import orjson
import polars as pl

from models.arrays import Array
from models.errors import quote, quote_all
from models.tables import cells
from models.tables.columns import Column, ColumnProfile, Names, Profile
from models.tables.series import factorize, map_to_text
from models.tables.table import Table, series_of
from models.tasks.tabular.head import Head
from models.tasks.tabular.labels import Labels


def _as_table(frame: pl.DataFrame) -> Table:
    columns = [ColumnProfile(name=name, type="category") for name in frame.columns]
    return Table(frame, Profile(rows=len(frame), columns=columns))


def target_table(target: str | list[str], outcomes: pl.Series) -> Table:
    """The target's columns, as an upload would have them."""
    values = orjson.loads(f"[{outcomes.fill_null('null').str.join(',').item()}]")
    if isinstance(target, str):
        return _as_table(series_of(target, values).to_frame())
    held = [x if isinstance(x, list) else None for x in values]
    flags = {name: [None if x is None else name in x for x in held] for name in target}
    return _as_table(pl.DataFrame(flags, dict.fromkeys(target, pl.Boolean)))


def outcome_targets(head: Head, outcomes: pl.Series) -> Array:
    """As `Head.targets` gives them."""
    target = head.signature()["target"]
    if head.labels is None and isinstance(target, str):
        return outcomes.cast(pl.Float64, strict=False).to_numpy()
    distinct, positions = factorize(outcomes)
    return head.targets(target_table(target, pl.Series(distinct, dtype=pl.String)))[positions]


def read_outcomes(head: Head, table: Table, columns: list[str]) -> tuple[pl.Series, list[str]]:
    """Null where a row has none. Also returns warnings.

    Several targets have a column each, or one column that lists those that hold.
    """
    target, series = head.signature()["target"], table.frame[columns[0]]
    if isinstance(target, list):
        if len(columns) == 1:
            return _read_lists(series, target), []
        flags = pl.DataFrame({x: table.frame[y] for x, y in zip(target, columns, strict=True)})
        rows = head.targets(_as_table(flags))
        return pl.Series(
            [None if np.isnan(x).any() else _json(head.actual(x)) for x in rows], dtype=pl.String
        ), []
    if head.labels is None:
        return pl.Series(table.numeric(series.name), nan_to_null=True).cast(pl.String), []
    outcomes = _read_labels(head.labels, series)
    return outcomes, head.check_labels(target_table(target, outcomes))


def _json(value: object) -> str:
    return orjson.dumps(value).decode()


def _read_labels(labels: Labels, series: pl.Series) -> pl.Series:
    """A known class is written as training did, so that a table of outcomes spells it one way."""

    def read(value: object) -> str | None:
        if (code := labels.code_of(value)) < len(labels.classes):
            return _json(labels.classes[int(code)])
        text = None if np.isnan(code) else cells.read_text(value, labels.column)
        return text and _json(text)

    return map_to_text(series, read, labels.column).alias("")


def _read_lists(series: pl.Series, targets: list[str]) -> pl.Series:
    names = Names(targets)

    def read(value: object) -> str:
        listed = list(filter(None, (cells.as_text(value) or "").split(cells.TAG_SEPARATOR)))
        found = set(map(names.find, listed))
        if unknown := [x for x in listed if names.find(x) is None]:
            raise ValueError(f"{quote(unknown[0])} is none of the targets {quote_all(targets)}.")
        return _json([x for x in targets if x in found])

    column = Column(name=series.name, type="category")
    return map_to_text(series, read, column).alias("")
