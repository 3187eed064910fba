"""Check and summarize a table one part at a time, so that memory stays flat."""

from collections import Counter
from dataclasses import asdict, dataclass
from math import inf, sqrt

import numpy as np
import polars as pl

from models import artifact
from models.arrays import Array
from models.errors import CellError, quote, quote_all
from models.tables import cells
from models.tables.columns import CODE, Column, ColumnProfile, Frequency, Profile
from models.tables.dates import iso_time
from models.tables.series import (
    count_unordered,
    map_columns,
    map_distinct,
    plain_numbers,
    read_files,
    read_numeric,
    read_texts,
)
from models.tables.tally import FEWEST_KEPT, Tally, counts_of, hashing_sample

#: Distinct values are counted exactly in a table up to this size, and in any of one part.
_EXACT_CELLS = 1_000_000
#: Beyond it, the columns share this many hashes.
_HASHES = 2**17


@dataclass
class _Moments:
    """A running mean and sum of squared deviations, merged by Chan's parallel formula."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0
    low: float = inf
    high: float = -inf
    whole: bool = True

    def add(self, values: Array) -> None:
        if not len(values):
            return
        mean, total = float(values.mean()), self.count + len(values)
        shift = mean - self.mean
        self.squares += float(values.var()) * len(values)
        self.squares += shift**2 * self.count * len(values) / total
        self.mean += shift * len(values) / total
        self.count = total
        self.low = min(self.low, float(values.min()))
        self.high = max(self.high, float(values.max()))
        self.whole = self.whole and bool((values == np.rint(values)).all())


class Profiler:
    def __init__(self, columns: list[Column]) -> None:
        self.rows = 0
        self._columns = {x.name: ColumnProfile(**x.model_dump()) for x in columns}
        #: For each boolean: its spellings so far.
        self._truth_words: dict[str, Counter[str]] = {}
        self._moments = {x.name: _Moments() for x in columns}
        self._tallies = {x.name: Tally() for x in columns}
        #: For each boolean: the first spelling of false and that of true.
        self.spellings: dict[str, list[str | None]] = {
            x.name: [None, None] for x in columns if x.type == "boolean"
        }

    def add(self, part: pl.DataFrame) -> pl.DataFrame:
        """Read every cell, and return the part as it is best stored."""
        self._begin(part)
        return pl.DataFrame(map_columns(lambda x: self._count(self._checked(x)), part))

    def count(self, part: pl.DataFrame) -> None:
        """For a part that `add` has returned before."""
        self._begin(part)
        map_columns(self._count, part)

    def _begin(self, part: pl.DataFrame) -> None:
        if self.rows * len(self._columns) > _EXACT_CELLS:
            self._shrink()
        self.rows += len(part)

    def _shrink(self) -> None:
        for tally in self._tallies.values():
            tally.shrink(max(_HASHES // len(self._tallies), FEWEST_KEPT))

    def _checked(self, series: pl.Series) -> pl.Series:
        column = self._columns[series.name]
        if column.kind.cell is str and column.kind.read is not cells.read_text:
            # A type with a rule of its own may refuse a cell.
            map_distinct(series, lambda x: column.kind.read(x, column), column, dtype=object)
        if column.type == "boolean" and series.dtype == pl.String:
            self._check_truth_words(series, column)
        if column.kind.cell is bytes:
            return read_files(series, column, keep_missing=True)
        return _compact(series, column)

    def _count(self, series: pl.Series) -> pl.Series:
        column, tally = self._columns[series.name], self._tallies[series.name]
        if column.kind.is_numeric:
            values = read_numeric(series, column)
            present = values[~gaps] if (gaps := np.isnan(values)).any() else values
            column.missing += len(values) - len(present)
            self._moments[column.name].add(present)
            tally.add(pl.Series(present))
            for truth, word in enumerate(spellings := self.spellings.get(column.name, [])):
                if word is None and len(rows := np.flatnonzero(values == truth)):
                    spellings[truth] = cells.as_text(series[int(rows[0])])
        elif column.kind.cell is bytes:
            column.missing += series.null_count()
            tally.add(series.drop_nulls())
        elif not tally.is_exact:
            texts = read_texts(series, column)
            column.missing += texts.null_count()
            tally.add_texts(texts.drop_nulls())
        else:
            counts = count_unordered(series, column)
            column.missing += len(series) - int(counts["rows"].sum())
            tally.add_counted(counts)
        return series

    def summary(self) -> bytes:
        """What another profiler needs to go on from here. Call it after `finish`, as it rounds."""
        self._shrink()
        columns = [
            {
                "name": name,
                "missing": self._columns[name].missing,
                "moments": asdict(self._moments[name]) if self._moments[name].count else {},
                "tally": vars(tally) | {"counts": tally.commonest(FEWEST_KEPT)},
            }
            for name, tally in self._tallies.items()
        ]
        state = {"rows": self.rows, "columns": columns, "spellings": self.spellings}
        return artifact.pack(state | {"hashing": hashing_sample()})

    def resume(self, summary: bytes) -> bool:
        """Begin with the rows of a summary. False where it is of no use."""
        state = artifact.unpack(summary)
        if state["hashing"] != hashing_sample():
            return False
        self.rows = state["rows"]
        self.spellings |= state["spellings"]
        for column in state["columns"]:
            if (name := column["name"]) in self._columns:
                self._columns[name].missing, tally = column["missing"], column["tally"]
                self._moments[name] = _Moments(**column["moments"])
                self._tallies[name] = Tally(**tally | {"counts": counts_of(tally["counts"])})
        return True

    def _check_truth_words(self, series: pl.Series, column: Column) -> None:
        """An N in a later part must not merge with the F of the first."""
        spellings = (x.strip() for x in series.unique().drop_nulls())
        words = Counter(x for x in spellings if not cells.is_missing(x, column))
        known = self._truth_words.setdefault(column.name, words)
        if known is words or len(known) < 2 or not column.kind.recognizes(known):
            return
        for word in words:
            if not column.kind.recognizes(Counter([*known, word])):
                row = int(series.str.strip_chars().eq(word).arg_true()[0])
                reason = f"{quote(word)} is a third value, after {quote_all(known)}."
                raise CellError(column.name, row, reason)

    def finish(self) -> Profile:
        for name, column in self._columns.items():
            moments, tally = self._moments[name], self._tallies[name]
            column.distinct = tally.distinct(self.rows - column.missing)
            column.top = [Frequency(value=x[:200], count=n) for x, n in tally.commonest(10)]
            if moments.count and column.type == "datetime":
                column.min, column.max = iso_time(moments.low), iso_time(moments.high)
            elif moments.count:
                column.min, column.max = float(moments.low), float(moments.high)
                column.mean, column.std = moments.mean, sqrt(moments.squares / moments.count)
                column.whole = moments.whole
        return Profile(rows=self.rows, columns=list(self._columns.values()))


def _compact(series: pl.Series, column: Column) -> pl.Series:
    """Plain numbers become numbers. Any other spelling is kept: the column may hold ids."""
    plain = column.type == "number" and column.decimal != "," and not column.missing_words
    if series.dtype != pl.String or not plain:
        return series
    if (whole := _all_as(pl.Int64, series)) is not None:
        return series if series.str.contains(CODE).any() else whole
    numbers = _all_as(pl.Float64, series)
    if numbers is not None and numbers.is_finite().all() and _are_plain_decimals(series, column):
        return numbers
    return series


def _all_as(dtype: type[pl.DataType], series: pl.Series) -> pl.Series | None:
    # The first cells spare most columns the whole of a hopeless attempt.
    for texts in (series.head(20), series):
        if (numbers := plain_numbers(texts, dtype)).null_count() > texts.null_count():
            return None
    return numbers


def _are_plain_decimals(series: pl.Series, column: Column) -> bool:
    """False where 1.234 may be a thousand to a model, or 1.10 may be another code than 1.1."""
    if column.decimal is None:
        return False
    measured = series.head(5_000).n_unique() > 2_000
    return measured or not series.str.contains(r"\.\d*[1-9]0+\s*$|[eE]").any()
