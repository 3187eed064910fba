"""Rows inside a table that are not data: empty ones, repeated headers and totals."""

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
_IS_LABEL = rf"(?i)^\W*(?:{_TOTAL})\W*$"
_HAS_LABEL = rf"(?i)\b(?:{_TOTAL})\b|[合总總総小][计計]"
#: A label stands in one of the first columns, and a table ends with few rows of totals.
_LABEL_COLUMNS, _MOST_TOTALS, _MOST_ROWS_SUMMED = 4, 3, 20_000


def find_stray_rows(
    layout: TableLayout, options: ReadOptions, part: pl.DataFrame
) -> dict[Reason, pl.Series]:
    found: dict[Reason, pl.Series] = {"empty": _equal_to(part, [""] * part.width)}
    if part.width > 1 and options.header_rows is None:
        for header in layout.headers:
            found["header"] = found.get("header", False) | _equal_to(part, header)
    if part.width > 1 and options.skip_footer is None:
        rows = (~(found["empty"] | found.get("header", False))).arg_true()
        data = part if len(rows) == len(part) else part[rows]
        totals = _subtotals(data)
        totals += _last_totals(data, totals, list(layout.body.kinds))
        if totals:
            found["total"] = pl.repeat(False, len(part), eager=True).scatter(rows[totals], True)
    return found


def _equal_to(part: pl.DataFrame, row: list[str]) -> pl.Series:
    equal = pl.repeat(True, len(part), eager=True)
    for series, cell in zip(part, row, strict=False):
        if series.dtype != pl.String:
            equal &= series.is_null() & (not cell)
        else:
            # Files that were joined keep their byte-order marks.
            equal &= series.str.strip_chars(" \t\xa0\u3000\ufeff").fill_null("") == cell
        if not equal.any():
            break
    return equal


def _label_columns(data: pl.DataFrame) -> list[pl.Series]:
    return [x for x in data[:, :_LABEL_COLUMNS] if x.dtype == pl.String]


def _has(columns: list[pl.Series], pattern: str, rows: pl.Series) -> pl.Series:
    found = pl.repeat(False, len(rows), eager=True)
    for series in columns:
        found |= series.gather(rows).str.contains(pattern).fill_null(False)
    return found


def _subtotals(data: pl.DataFrame) -> list[int]:
    """Rows that say "total", and are the only ones to leave some column empty."""
    found: set[int] = set()
    for series in data[:, :_LABEL_COLUMNS]:
        if 0 < 2 * series.null_count() < len(series):
            gaps = series.is_null().arg_true()
            labelled = gaps.filter(_has(_label_columns(data), _HAS_LABEL, gaps))
            # Where the word is common among whole rows too, it is a value like any other.
            if len(labelled) >= 0.8 * len(gaps):
                whole = series.is_not_null().arg_true().head(1_000)
                if _has(_label_columns(data), _HAS_LABEL, whole).sum() <= 0.02 * len(whole):
                    found.update(labelled)
    return sorted(found)


def _last_totals(data: pl.DataFrame, subtotals: list[int], typed: list[int]) -> list[int]:
    """Up to a few last rows, from the first that is named as a total or adds up the others."""
    for row in range(max(2, len(data) - _MOST_TOTALS), len(data)):
        rows, labels = pl.int_range(row, len(data), eager=True), _label_columns(data)
        named = _has(labels, _HAS_LABEL, rows).all()
        unnamed = len(rows) == 1 and any(x[row] is None and x.null_count() == 1 for x in data)
        if not (named or unnamed):
            continue
        above = data[:row].filter(~pl.int_range(row, eager=True).is_in(subtotals))
        is_label = named and _has(labels, _IS_LABEL, rows[:1]).all()
        earlier = pl.int_range(max(0, len(above) - 1_000), len(above), eager=True)
        if is_label and _has(_label_columns(above), _IS_LABEL, earlier).any():
            return []
        if _is_total(
            above, data.row(row), typed, "label" if is_label else "word" if named else None
        ):
            return rows.to_list()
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
