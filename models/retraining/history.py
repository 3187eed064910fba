"""All the rows that a schedule has gathered, and what one more upload does to them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from models.arrays import Array
from models.retraining.columns import Roles, conform, is_labelled, is_logged, profiled, row_digests
from models.retraining.overlap import find_overlap
from models.tables.respell import concat
from models.tables.table import Table
from models.tables.times import DAY, holds_times, holds_years, usual_span

#: In place of an arrival time: the row predates a lasting change, and is not trained on. It is
#: kept so that it is recognized when a later export repeats it.
RETIRED = 0.0
_MOST_RUNS = 1_000


def as_runs(arrivals: Array) -> list[tuple[int, float]]:
    """Run-length encoding: the length and the value of each run."""
    starts = np.flatnonzero(np.diff(arrivals, prepend=np.nan))
    lengths = np.diff(starts, append=len(arrivals))
    return list(zip(lengths.tolist(), arrivals[starts].tolist(), strict=True))


@dataclass(frozen=True)
class History:
    table: Table
    #: When each row came, in seconds.
    arrivals: Array
    #: A stored dataset, and the increasing places there of the table's first rows.
    source: str | None
    places: Array

    def take(self, rows: Array) -> History:
        places = self.places[rows[rows < len(self.places)]]
        return History(self.table.take(rows), self.arrivals[rows], self.source, places)

    def current(self) -> History:
        return self.take(np.flatnonzero(self.arrivals != RETIRED))

    def window(self, days: float | None, time: str | None) -> History:
        """The rows to train on. Days count back from the latest row, so a pause empties nothing."""
        current = self.current()
        if days is None:
            return current
        seconds = None if time is None else _seconds(current.table, time)
        if seconds is None:
            seconds, latest = current.arrivals, current.arrivals.max()
        else:
            latest = usual_span(seconds)[1]
        return current.take(np.flatnonzero(~(seconds <= latest - days * DAY)))


def _seconds(table: Table, name: str) -> Array | None:
    """None for numbers that only order the rows."""
    column, values = table.profile.column(name), table.numeric(name)
    if column.type == "datetime":
        return values
    if holds_years(column, values):
        return values * 365.25 * DAY
    if not holds_times(column, values):
        return None
    if (middle := np.nanmedian(values)) < 1e8:
        dates = pl.Series(values).cast(pl.Int64, strict=False).cast(pl.String)
        return dates.str.to_date("%Y%m%d", strict=False).dt.epoch("s").cast(pl.Float64).to_numpy()
    return np.asarray(values / 1e3 ** np.floor(np.log10(middle / 5e8) / 3))


class Merge:
    """A history beside an upload. Raises `CellError` for a cell that the history's type refuses."""

    def __init__(
        self, history: History, upload: History, roles: Roles, log_key: str | None = None
    ) -> None:
        old, new = conform(history.table, upload.table, roles)
        self.history, self.upload = replace(history, table=old), replace(upload, table=new)
        self.old, self.new, self.roles = old, new, roles
        self._is_widened = old.frame.width > history.table.frame.width
        self._original_history, self._original_upload = history, upload
        overlap = find_overlap(old, new, roles, log_key)
        self.partner, self.deleted = overlap.partner, overlap.deleted
        #: Of the needed columns.
        self.old_digests, self.digests = (row_digests(x, roles.needed) for x in (old, new))
        self.labelled, self.was_labelled = is_labelled(new, roles), is_labelled(old, roles)

        self.added = self.partner < 0
        self.same = ~self.added & (self.digests == self.old_digests[self.partner])
        # A blank takes no label away, and the log adds only its outcome to an uploaded row.
        self.changed = ~self.added & ~self.same & (self.labelled | ~self.was_labelled[self.partner])
        if log_key is not None:
            before, after = (row_digests(x, list(roles.targets)) for x in (old, new))
            self.changed &= after != before[self.partner]

    @cached_property
    def fresh(self) -> Array:
        return np.flatnonzero(self.added | self.changed)

    @property
    def is_empty(self) -> bool:
        return not (len(self.fresh) or len(self.deleted))

    def lacking(self) -> float:
        """The share of the uploaded history that is missing after the upload's first old row."""
        times = self.old.numeric(self.roles.time) if self.roles.time else np.arange(len(self.old))
        if not len(paired := self.partner[self.same]):
            return 0.0
        missing = (uploaded := ~is_logged(self.old)) & (times > np.quantile(times[paired], 0.01))
        missing[self.partner[~self.added]] = False
        return float(missing.sum() / max(uploaded.sum(), 1))

    def alone(self) -> History:
        """The upload in place of the history."""
        return self._original_upload

    def result(self) -> History:
        """The rows that stay, in their order, and then the corrected and the new ones."""
        before = self.history.arrivals[self.partner]
        is_new = self.added | (self.changed & (before == RETIRED))
        arrivals = np.where(is_new, self.upload.arrivals, before)
        stays = np.ones(len(self.old), bool)
        stays[self.deleted] = False
        is_whole = (
            np.sum(self.same | self.changed) == stays.sum() and (~self.added).sum() == stays.sum()
        )
        is_whole &= self._original_upload.table.frame.width == self.old.frame.width
        if is_whole and len(as_runs(arrivals)) <= _MOST_RUNS:
            return replace(self._original_upload, arrivals=arrivals)
        if self.is_empty:
            return self._original_history
        stays[self.partner[self.changed]] = False
        kept = self.history.take(np.flatnonzero(stays))
        fresh = self.fresh[np.argsort(arrivals[self.fresh], kind="stable")]
        columns = self.old.profile.columns
        table = profiled(concat([kept.table.frame, self.new.frame[fresh]], columns), columns)
        arrivals = np.append(kept.arrivals, arrivals[fresh])
        if self._is_widened:
            return History(table, arrivals, None, np.arange(0))
        return History(table, arrivals, kept.source, kept.places)
