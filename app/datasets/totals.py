"""Find the rows that add up others. A word such as "total" is not enough: films have it too."""

import re
from collections import Counter

import numpy as np
import polars as pl

from models.arrays import Array
from models.tables.numbers import number_readings
from models.tables.series import plain_numbers

_SUBTOTAL = r"sub-? ?total(?:e?s)?|zwischensumme|小计|小計|소계"
_TOTAL = (
    rf"{_SUBTOTAL}|(?:grand )?total(?:s|e|es|t)?|sum|(?:gesamt)?summe|(?:ins)?gesamt|totaal|suma"
    "|somme|razem|celkem|toplam|итого|всего|合计|总计|共计|合計|總計|総計|計|합계|총계|योग|कुल"
    "|المجموع|รวม|average|mean|平均|(?:closing|ending|final) balance|(?:end|schluss)?saldo"
)
_IS_LABEL = re.compile(rf"(?i)\W*(?:{_TOTAL})\W*")
_HAS_LABEL = re.compile(rf"(?i)\b(?:{_TOTAL})\b|[合总總総小][计計]")
#: Finds the cells worth a look. The library ignores case only in ASCII.
_STEMS = ["tota", "sum", "gesamt", "razem", "celkem", "toplam", "того", "计", "計", "계"]
#: A label stands in one of the first columns, and a table ends with few rows of totals.
_LABEL_COLUMNS, _MOST_LAST_TOTALS, _MOST_SUMMED_COLUMNS = 4, 3, 30
#: Only a table that is laid out for reading has subtotals.
_MOST_ROWS_OF_A_REPORT = 20_000


def find_totals(data: pl.DataFrame, typed: list[int]) -> list[int]:
    """`typed` has the positions of the columns of numbers."""
    labels, last = data[:, :_LABEL_COLUMNS], len(data) - 1
    labelled = _labelled_rows(labels)
    # The other rows fill these columns, so a gap in one marks a row out.
    suspects = sorted({*labelled, last})
    filled = [x for x in labels if 0 < x.null_count() == x.gather(suspects).null_count()]
    has_gap = {row: any(x[row] is None for x in filled) for row in suspects}
    # Where "Total" stands in whole row after whole row, it is a level like any other.
    counts = Counter(text for row, text in labelled.items() if not has_gap[row])
    levels = {x for x, n in counts.items() if n > 1 and not re.search(f"(?i){_SUBTOTAL}", x)}
    rows = [
        row
        for row in suspects
        if labelled.get(row) not in levels and (row in labelled or has_gap[row])
    ]
    if not rows:
        return []

    sums, found = _Sums(data, typed), list[int]()
    for row in rows:
        # After a row's name, "average" is a grade.
        first = next((x.strip() for x in labels.row(row) if isinstance(x, str)), "")
        is_label = first == labelled.get(row) and _IS_LABEL.fullmatch(first) is not None
        at_end = all(x in labelled for x in range(row + 1, last + 1))
        if row not in labelled:
            is_total = sums.all_add_up(row)
        elif is_label and at_end:
            follows = bool(found) and found[-1] == row - 1
            is_total = row > 1 and (has_gap[row] or follows or sums.stands_out(row, 2, 0.02))
        else:
            is_total = sums.adds_up(row, 1 if is_label else 2) or (
                at_end and sums.stands_out(row, 20)
            )
        if is_total:
            found.append(row)
            sums.leave_out(row)
    return found


def _labelled_rows(labels: pl.DataFrame) -> dict[int, str]:
    rows = set(range(max(0, len(labels) - _MOST_LAST_TOTALS), len(labels)))
    texts = [x for x in labels if x.dtype == pl.String]
    for series in texts if len(labels) <= _MOST_ROWS_OF_A_REPORT else ():
        rows.update(series.str.contains_any(_STEMS, ascii_case_insensitive=True).arg_true()[:1_000])
    cells = ((row, series[row]) for series in texts for row in rows)
    return {row: x.strip() for row, x in cells if x and len(x) < 50 and _HAS_LABEL.search(x)}


class _Sums:
    """The columns of numbers, under each decimal mark that their cells may have."""

    def __init__(self, data: pl.DataFrame, typed: list[int]) -> None:
        columns = [data.to_series(x) for x in typed[:_MOST_SUMMED_COLUMNS] if x < data.width]
        columns = [x for x in columns if x.dtype == pl.String or x.dtype.is_numeric()]
        self._columns = [[_numbers(x, mark) for mark in _marks(x)] for x in columns]
        self._section = 0

    def leave_out(self, row: int) -> None:
        self._section = row + 1
        for readings in self._columns:
            for values in readings:
                values[row] = np.nan

    def _matches(self, values: Array, row: int, fewest: int, tolerance: float) -> bool:
        """The rows since the last total, or all rows above."""
        parts = (np.nan_to_num(values[start:row]) for start in {0, self._section})
        return any(
            np.count_nonzero(x) >= fewest and np.isclose(x.sum(), values[row], rtol=tolerance)
            for x in parts
        )

    def adds_up(self, row: int, fewest: int) -> bool:
        return any(self._matches(x, row, fewest, 1e-3) for each in self._columns for x in each)

    def all_add_up(self, row: int) -> bool:
        filled = [each for each in self._columns if not np.isnan(each[0][row])]
        return bool(filled) and all(
            any(self._matches(x, row, 4, 1e-9) for x in each) for each in filled
        )

    def stands_out(self, row: int, times: int, tolerance: float = 1e-3) -> bool:
        """As a rounded sum, a mean, or the sum of more rows than the file or its part has."""
        for values in (x for each in self._columns for x in each):
            above = values[:row][~np.isnan(values[:row])]
            if len(above) > 1 and (
                self._matches(values, row, 2, tolerance)
                or values[row] > times * above.max() > 0
                or (times <= 2 and np.ptp(above) and np.isclose(above.mean(), values[row], 1e-4))
            ):
                return True
        return False


def _marks(series: pl.Series) -> str:
    return ".," if series.dtype == pl.String and series.str.contains(",").any() else "."


def _numbers(series: pl.Series, mark: str) -> Array:
    if series.dtype != pl.String:
        return series.cast(pl.Float64).to_numpy(writable=True)
    if mark == "," or (values := plain_numbers(series)).null_count() > series.null_count() + 10:
        read = {x: _number(x, mark) for x in series.drop_nulls().unique()}
        return np.array([read.get(x, np.nan) for x in series.to_list()])
    numbers = values.to_numpy(writable=True)
    for row in (values.is_null() & series.is_not_null()).arg_true():
        numbers[row] = _number(series[row], mark)
    return numbers


def _number(text: str, mark: str) -> float:
    readings = number_readings(text.strip())
    return readings.get(mark, next(iter(readings.values()), (np.nan, False)))[0]
