"""Put cells from different files under one description, so that each keeps its meaning."""

from collections.abc import Sequence
from math import isnan

import numpy as np
import polars as pl

from models.tables import cells, dates
from models.tables.columns import Column
from models.tables.series import map_distinct, map_to_text, read_numeric, read_texts

#: As 1.234 and $1,234, the only numbers that a decimal mark decides.
_TWO_READINGS = r"(?:^|\D)\d{1,3}[^\d\s'’]\d{3}(?:\D*|[eE].*)$"
#: A date that does not begin with a year of four digits.
_MAY_DEPEND_ON_ORDER = r"^\D*\d{1,2}\D"


def respell(series: pl.Series, source: Column, shared: Column) -> pl.Series:
    """The cells of a file that `source` describes, as they must be for `shared` to read them alike.

    Any cell that both read alike keeps its spelling, as the column may yet serve as ids.
    """
    if source.missing_words != shared.missing_words and source.kind.cell is not bytes:
        if source.kind.is_numeric:
            is_missing = pl.Series(np.isnan(read_numeric(series, source)))
        else:
            is_missing = read_texts(series, source, verbatim=True).is_null()
        series = series.clone().scatter(is_missing.arg_true(), None)
    if series.dtype != pl.String or _conventions(source) == _conventions(shared):
        return series
    doubtful = _TWO_READINGS if source.type == "number" else _MAY_DEPEND_ON_ORDER
    if not len(rows := series.str.contains(doubtful).arg_true()):
        return series
    if source.type == "number":
        numbers = read_numeric(series, source)[rows.to_numpy()]
        return series.clone().scatter(rows, _as_text(pl.Series(numbers), shared))
    moments = map_distinct(series, lambda x: _iso(x, source), source, dtype=object)
    return series.clone().scatter(
        rows, pl.Series(moments[rows.to_numpy()].tolist(), dtype=pl.String)
    )


def with_words(series: pl.Series, column: Column, words: Sequence[str | None]) -> pl.Series:
    """A boolean in the words for false and true that it had so far, which name its classes."""

    def spell(value: object) -> str | None:
        truth = column.kind.read(value, column)
        return (None if isnan(truth) else words[int(truth)]) or cells.as_text(value)

    return map_to_text(series, spell, column)


def _conventions(column: Column) -> tuple[object, ...]:
    if column.type == "number":
        return column.decimal, column.grouped
    if column.type == "datetime":
        return column.day_first, column.year_first, column.latest_year
    return ()


def _iso(value: object, column: Column) -> str | None:
    moment = dates.read_moment(value, column)
    return None if moment is None else moment.isoformat()


def concat(frames: Sequence[pl.DataFrame], columns: Sequence[Column]) -> pl.DataFrame:
    """Join parts that may each store a column in another type."""
    if all(frame.dtypes == frames[0].dtypes for frame in frames[1:]):
        return pl.concat(frames)
    return pl.DataFrame([_joined([frame[x.name] for frame in frames], x) for x in columns])


def _joined(parts: list[pl.Series], column: Column) -> pl.Series:
    filled = [x for x in parts if x.null_count() < len(x)] or parts[:1]
    if len({x.dtype for x in filled}) == 1:
        dtype = filled[0].dtype
    elif column.type == "number" and all(map(_fits_float, filled)):
        dtype = pl.Int64() if all(x.dtype.is_integer() for x in filled) else pl.Float64()
    else:
        return pl.concat([_as_text(x, column) for x in parts])
    empty = pl.Series(column.name, dtype=dtype)
    return pl.concat(
        [x.cast(dtype) if x.null_count() < len(x) else empty.clear(len(x)) for x in parts]
    )


def _fits_float(series: pl.Series) -> bool:
    if series.dtype.is_integer():
        return bool((series.cast(pl.Float64).abs() < 2**53).all())
    return series.dtype.is_float()


def _as_text(series: pl.Series, column: Column) -> pl.Series:
    """In spellings that the column reads as the same values."""
    dtype = series.dtype
    if dtype == pl.String or dtype.is_integer() or dtype in (pl.Boolean, pl.Date):
        return series.cast(pl.String)
    if dtype.is_float() and column.type == "number":
        texts = series.cast(pl.Float64).fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        if column.decimal == ".":
            return texts
        # With a fourth decimal, 1.234 cannot be taken for a thousand.
        return texts.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")
    if isinstance(dtype, pl.Datetime) and column.type == "datetime":
        return series.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + "%:z" * bool(dtype.time_zone))
    return map_to_text(series, cells.as_text, column)
