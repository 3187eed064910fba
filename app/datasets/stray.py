"""Rows inside a table that are not data: empty ones, repeated headers and totals."""

import re
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import polars as pl

from app.datasets.layout import TableLayout
from app.datasets.options import ReadOptions
from app.datasets.reading import Reason
from models.arrays import Array
from models.tables.numbers import number_readings

_TOTAL = (
    "(?:grand |sub-? ?)?total(?:s|e|es)?|sum|summe|(?:gesamt|zwischen)summe|gesamt|insgesamt|totaal"
    "|totalt|suma|soma|somme|razem|celkem|toplam|итого|всего|合计|总计|小计|共计|合計|總計|総計|小計"
    "|計|합계|소계|총계|योग|कुल|المجموع|รวม|average|mean|平均"
)
_IS_LABEL = re.compile(rf"(?i)^\W*(?:{_TOTAL})\W*$")
_HAS_LABEL = re.compile(rf"(?i)\b(?:{_TOTAL})\b|[合总總総小][计計]")
#: A label stands in one of the first columns, and a table ends with few rows of totals.
_LABEL_COLUMNS, _MOST_TOTALS, _MOST_ROWS_SUMMED = 4, 3, 20_000


def find_stray_rows(
    layout: TableLayout, options: ReadOptions, part: pl.DataFrame
) -> dict[Reason, pl.Series]:
    # Most rows differ from any of these in their first cell.
    trimmed = cache(lambda position: _trimmed(part.to_series(position)))
    found: dict[Reason, pl.Series] = {"empty": _equal_to(trimmed, [""] * part.width)}
    if part.width > 1 and options.header_rows is None:
        for header in layout.headers:
            found["header"] = found.get("header", False) | _equal_to(trimmed, header[: part.width])
    if part.width > 1 and options.skip_footer is None:
        kept = ~(found["empty"] | found.get("header", False))
        data = part if kept.all() else part.filter(kept)
        totals = _subtotals(data)
        totals += _last_totals(data, totals, list(layout.body.kinds))
        if totals:
            found["total"] = (kept & False).scatter(kept.arg_true()[totals], True)
    return found


def _trimmed(series: pl.Series) -> pl.Series:
    """Files that were joined keep their byte-order marks."""
    return series.cast(pl.String).str.strip_chars(" \t\xa0\u3000\ufeff").fill_null("")


def _equal_to(column: Callable[[int], pl.Series], row: list[str]) -> pl.Series:
    equal = column(0) == row[0]
    for position, cell in enumerate(row[1:], 1):
        if not equal.any():
            break
        equal &= column(position) == cell
    return equal


def _says(pattern: re.Pattern[str], row: Iterable[object]) -> bool:
    return any(isinstance(x, str) and len(x) < 100 and pattern.search(x) for x in row)


def _subtotals(data: pl.DataFrame) -> list[int]:
    """Rows that say "total", and are the only ones to leave some column empty."""
    labels, found = data[:, :_LABEL_COLUMNS], set[int]()
    for series in labels:
        if not 0 < 2 * series.null_count() < len(series):
            continue
        gaps = series.is_null().arg_true()
        if not any(_says(_HAS_LABEL, labels.row(x)) for x in gaps[:3]):
            continue
        rows = zip(gaps, labels[gaps].iter_rows(), strict=True)
        labelled = [position for position, row in rows if _says(_HAS_LABEL, row)]
        # Where the word is common among whole rows too, it is a value like any other.
        whole = labels.filter(series.is_not_null()).head(1_000).rows()
        common = sum(_says(_HAS_LABEL, row) for row in whole) > 0.02 * len(whole)
        found.update(labelled if len(labelled) >= 0.8 * len(gaps) and not common else ())
    return sorted(found)


def _last_totals(data: pl.DataFrame, subtotals: list[int], typed: list[int]) -> list[int]:
    """Up to a few last rows, from the first that is named as a total or adds up the others."""
    labels = data[:, :_LABEL_COLUMNS]
    for row in range(max(2, len(data) - _MOST_TOTALS), len(data)):
        last = labels[row:].rows()
        if all(_says(_HAS_LABEL, x) for x in last):
            named = "label" if _says(_IS_LABEL, last[0]) else "word"
        elif len(last) == 1 and any(x.null_count() == 1 and x[row] is None for x in labels):
            named = None
        else:
            continue
        above = data[:row].filter(~pl.int_range(row, eager=True).is_in(subtotals))
        earlier = above[-1_000:, :_LABEL_COLUMNS].iter_rows()
        if named == "label" and any(_says(_IS_LABEL, x) for x in earlier):
            return []
        if _is_total(above, data.row(row), typed, named):
            return list(range(row, len(data)))
    return []


def _number(cell: object, mark: str) -> float:
    readings = number_readings(str(cell).strip())
    fallback = next(iter(readings.values()), (np.nan, False))
    return readings.get(mark if isinstance(cell, str) else ".", fallback)[0]


def _is_total(
    above: pl.DataFrame, row: tuple[object, ...], typed: list[int], named: str | None
) -> bool:
    """The less that a row says of itself, the more its numbers must show.

    `named` is "label" for a cell that is just "Total", which may still be an oil company.
    """
    verdicts = []
    for position in (x for x in typed[:50] if x < len(row) and row[x] is not None):
        cells = above[-_MOST_ROWS_SUMMED:, position].drop_nulls().to_list()
        readings = (
            (np.array([_number(x, mark) for x in cells]), _number(row[position], mark))
            for mark in ".,"
        )
        verdicts.append(any(_sums_up(x[~np.isnan(x)], total, named) for x, total in readings))
        if verdicts[-1] == bool(named):
            break
    return any(verdicts) if named else bool(verdicts) and all(verdicts)


def _sums_up(values: Array, total: float, named: str | None) -> bool:
    if np.count_nonzero(values) < (2 if named else 4):
        return False
    if named == "label" and (np.isnan(total) or total > 2 * values.max() > 0):
        return True
    is_mean = named == "label" and np.isclose(values.mean(), total, rtol=1e-3)
    return bool(is_mean or np.isclose(values.sum(), total, rtol=1e-3 if named else 1e-9))
