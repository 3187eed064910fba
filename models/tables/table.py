"""A table in memory: its cells as stored, and what they mean."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from models.arrays import Array
from models.column_types.number import readings_of_shape
from models.tables import dates
from models.tables.cells import as_text, join_tags, read_each
from models.tables.columns import Profile, TypeOptions
from models.tables.infer import infer_columns
from models.tables.profile import Profiler
from models.tables.series import SHORT_ROWS, read_numeric, read_texts


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    profile: Profile
    #: The column that says how much each row counts.
    weight: str | None = None

    @classmethod
    def infer(cls, frame: pl.DataFrame, options: TypeOptions | None = None) -> Table:
        profiler = Profiler(infer_columns(frame, options or TypeOptions()))
        return cls(profiler.add(frame), profiler.finish())

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: Array) -> Table:
        """Some rows, by increasing position. The profile still describes the whole."""
        return self if len(rows) == len(self) else replace(self, frame=self.frame[rows])

    def weighted_by(self, column: str | None) -> Table:
        return replace(self, weight=column)

    def share_memory(self, name: str, values: Array) -> None:
        """If a stored column equals these values, point at them and free its own memory."""
        stored = self.frame.get_column(name, default=None) if len(self) > SHORT_ROWS else None
        if stored is not None and stored.dtype == pl.Float64 and np.array_equal(stored, values):
            self.frame.replace_column(self.frame.get_column_index(name), pl.Series(name, values))

    def numeric(self, name: str) -> Array:
        column = self.profile.column(name)
        series = self.frame[column.name]
        if not column.kind.is_numeric:
            column = column.model_copy(update={"type": "number"})
        return read_numeric(series, column)

    def texts(self, name: str, verbatim: bool = False) -> pl.Series:
        column = self.profile.column(name)
        return read_texts(self.frame[column.name], column, verbatim)

    def files(self, kind: str) -> list[bytes]:
        """Those of its one column of this type."""
        return self.frame[self.profile.file_column([kind]).name].drop_nulls().to_list()

    def records(self) -> list[dict[str, Any]]:
        """The rows as JSON values."""
        columns = {name: self.json_values(name) for name in self.frame.columns}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def json_values(self, name: str) -> list[Any]:
        column, series = self.profile.column(name), self.frame[name]
        if column.kind.cell is bytes:
            return [cell and column.kind.to_json(cell) for cell in series]
        if not column.kind.is_numeric:
            return self.texts(name, verbatim=True).to_list()
        if column.type == "number" and series.dtype.is_integer() and not column.missing_words:
            return series.to_list()
        if column.type == "datetime" and set(dates.zones_among(series, column)) - {"none"}:
            return [dates.with_zone(dates.read_moment(value, column)) for value in series]
        convert = int if column.type == "number" and column.whole else column.kind.to_json
        return [None if np.isnan(value) else convert(value) for value in self.numeric(name)]


def frame_of(records: Sequence[dict[str, Any]], keys: list[str], names: list[str]) -> pl.DataFrame:
    columns = zip(names, keys, strict=True)
    return pl.DataFrame([series_of(name, [x.get(key) for x in records]) for name, key in columns])


def _has_decimal_commas(values: Iterable[Any]) -> bool:
    """Whether the texts among typed cells prove so. The numbers are then written alike."""
    marks = {"".join(readings_of_shape(x)) for x in values if type(x) is str}
    return "," in marks and "." not in marks


def writes_points(values: Sequence[Any]) -> bool:
    """Whether `series_of` makes text of these cells, with a decimal point in their numbers."""
    return {float, str} <= set(map(type, values)) and not _has_decimal_commas(values)


def series_of(name: str, values: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {str}:
        return pl.Series(name, values, pl.String).str.strip_chars().replace("", None)
    if kinds == {bool}:
        return pl.Series(name, values, pl.Boolean)
    if kinds and kinds <= {int, float} and all(abs(x) < 2**63 for x in values if type(x) is int):
        return pl.Series(name, values, pl.Int64 if kinds == {int} else pl.Float64, strict=False)
    if float in kinds and _has_decimal_commas(values):
        values = [(as_text(x) or "").replace(".", ",") if type(x) is float else x for x in values]
    return pl.Series(name, read_each(values, lambda x: as_text(join_tags(x)), name), pl.String)
