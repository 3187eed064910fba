"""Find the rows of an upload that the history has already, as they were or corrected.

Rows are paired one to one, so that a row which truly repeats keeps its count. Equal rows are the
same record only where more are equal than chance explains.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from models.arrays import Array
from models.digests import digest_columns
from models.retraining.columns import Roles, digests_of, is_labelled, is_logged, values_of
from models.tables.columns import has_id_name
from models.tables.table import Table

#: Below this chance of a repeat, a row's values identify it.
_RARE = 0.01
#: This many consecutive rows identify a position, even where single rows repeat.
_SHINGLE = 24
#: An export that lacks more of its period is not taken for one with deletions.
_MOST_DELETED = 0.1


def pair(old: Array, new: Array) -> tuple[Array, Array]:
    """The positions of equal values, one to one. Of old repeats the last are taken."""

    def numbered(values: Array, from_end: bool) -> pl.DataFrame:
        turn = pl.col("value").cum_count(reverse=from_end).over("value")
        return pl.DataFrame({"value": values}).with_row_index("row").with_columns(turn=turn)

    both = numbered(old, True).join(numbered(new, False), on=["value", "turn"])
    return both["row"].to_numpy().astype(np.int64), both["row_right"].to_numpy().astype(np.int64)


def repeat_chance(digests: Array) -> float:
    """The Good-Turing estimate that one more row equals one of these."""
    return 1 - float(np.sum(np.unique_counts(digests).counts == 1)) / max(len(digests), 1)


@dataclass(frozen=True)
class Overlap:
    #: For each row of the upload, its position in the history, or -1.
    partner: Array
    #: Rows of the history that a whole export of their period no longer has.
    deleted: Array


class _Matcher:
    """Each `by_` method matches more rows. `free` marks the old rows that have no match yet."""

    def __init__(self, old: Table, new: Table, roles: Roles) -> None:
        self.old, self.new, self.roles = old, new, roles
        self.partner, self.free = np.full(len(new), -1), np.ones(len(old), bool)
        self._digests: dict[str, tuple[Array, Array]] = {}

    def digests(self, names: list[str]) -> tuple[Array, Array]:
        old, new = np.zeros(len(self.old), np.uint64), np.zeros(len(self.new), np.uint64)
        for name in names:
            if name not in self._digests:
                self._digests[name] = digests_of(self.old, name), digests_of(self.new, name)
            old, new = old + self._digests[name][0], new + self._digests[name][1]
        return old, new

    @cached_property
    def times(self) -> tuple[Array, Array] | None:
        name = self.roles.time
        return None if name is None else (self.old.numeric(name), self.new.numeric(name))

    def candidates(self, names: list[str], among: Array | bool = True) -> tuple[Array, Array]:
        """Pairs of unpaired rows that agree in these columns."""
        old, new = self.digests(names)
        ours, theirs = np.flatnonzero(self.free & among), np.flatnonzero(self.partner < 0)
        first, second = pair(old[ours], new[theirs])
        return ours[first], theirs[second]

    def take(self, old: Array, new: Array) -> None:
        self.partner[new], self.free[old] = old, False

    def extra_columns(self) -> list[str]:
        """Columns that no version reads and that both sides fill."""
        names = (x for x in self.old.frame.columns if x not in self.roles.needed)
        return list(filter(self.is_filled, names))

    def is_filled(self, name: str) -> bool:
        return bool(self.old.frame[name].count() and self.new.frame[name].count())

    def is_export_metadata(self, name: str) -> bool:
        """A row number or the time of the export, which says nothing of a record."""
        kind, values = self.old.profile.column(name).type, values_of(self.new, name)
        counts_rows = values[0] in (0, 1) and bool((np.diff(values) == 1).all())
        return counts_rows or (kind == "datetime" and bool((values == values[0]).all()))

    def by_key(self) -> bool:
        """Match by a column that is unique on both sides, if the rows that it joins are alike."""
        for name in [*self.extra_columns(), *filter(has_id_name, self.roles.features)]:
            sides = [x.frame[name].drop_nulls() for x in (self.old, self.new)]
            if name in (*self.roles.ids, *self.roles.of_event) or len(sides[1]) < len(self.new):
                continue
            if any(x.n_unique() < len(x) for x in sides):
                continue
            old, new = self.candidates([name])
            if len(old) and self._are_alike(old, new, name):
                self.take(old, new)
                return True
        return False

    def _are_alike(self, old: Array, new: Array, key: str) -> bool:
        def agreement(names: list[str], rows: Array) -> float:
            each = (self.digests([x]) for x in names)
            return float(np.mean([np.mean(a[rows] == b[new]) for a, b in each]))

        # A panel has each id once in each period.
        if self.roles.time and agreement([self.roles.time], old) < 0.5:
            return False
        if not (names := [x for x in self.roles.needed if x != key]):
            return True
        chance = agreement(names, np.random.default_rng(0).integers(len(self.old), size=len(old)))
        return agreement(names, old) >= chance + (1 - chance) / 3

    def by_order(self, names: list[str]) -> None:
        """Align the two tables by shingles: hashes of runs of consecutive rows."""
        old, new = self.digests(names)
        if min(len(old), len(new)) < 2 * _SHINGLE:
            return
        places, shingles = [], []
        for digests in (old, new):
            windows = np.lib.stride_tricks.sliding_window_view(digests, _SHINGLE)
            values, first, _, counts = np.unique_all(digest_columns(windows.T, len(windows)))
            places.append(first[counts == 1])
            shingles.append(values[counts == 1])
        ours, theirs = pair(*shingles)
        shifts, votes = np.unique_counts(places[0][ours] - places[1][theirs])
        if votes.max(initial=0) >= _SHINGLE:
            shift = int(shifts[votes.argmax()])
            rows = np.arange(max(0, -shift), min(len(new), len(old) - shift))
            rows = rows[(old[rows + shift] == new[rows]) & self.free[rows + shift]]
            self.take(rows + shift, rows)

    def in_period(self) -> Array:
        """The rows of the history that lie within the upload's times."""
        if self.times is None or np.isnan(self.times[1]).all():
            return np.ones(len(self.old), bool)
        old, new = self.times
        return np.asarray((old >= np.nanmin(new)) & (old <= np.nanmax(new)))

    def chance(self, names: list[str]) -> float:
        """The chance that a new row equals an old one. Without repeats, assumes independence."""
        size = len(self.old)
        counts = (np.unique_counts(self.digests([x])[0]).counts * 1.0 for x in names)
        collides = np.prod([min((x @ (x - 1) + 2) / size**2, 1) for x in counts])
        return max(repeat_chance(self.digests(names)[0]), min(float(size * collides), _RARE / 2))

    def beyond_chance(self, names: list[str], most_chance: float = 1.0) -> bool:
        """Whether the rows that agree in these columns are the same records."""
        found, chance = len(self.candidates(names)[0]), self.chance(names)
        if not found or chance > most_chance:
            return False
        unpaired = self.partner < 0
        if self.times is not None:
            unpaired &= ~(self.times[1] > np.fmax.reduce(self.times[0]))
        could = int(unpaired.sum())
        if chance < _RARE:
            return bool(found > 2 * chance * could + 3 * np.sqrt(chance * could))
        covered = found / max(int(np.sum(self.in_period() & self.free & ~is_logged(self.old))), 1)
        if covered >= min((1 + chance) / 2, 0.95):
            return True
        is_most = chance < 0.5 and found / max(could, 1) > (1 + chance) / 2
        # A few late rows of the last day may well repeat its earlier ones.
        return is_most and (self.times is None or found > 30)

    def repeated_span(self) -> Array:
        """A mask of the span of the history that the upload repeats, if there is one."""
        paired, span = np.flatnonzero(~self.free), self.in_period() & ~is_logged(self.old)
        if len(paired) and self.times is None:
            span[: paired[0]] = False
        elif len(paired) and self.times is not None:
            # A few corrections of old rows do not widen it.
            span &= self.times[0] >= np.quantile(self.times[0][paired], 0.01, method="lower")
        return span & (2 * np.sum(span & ~self.free) > span.sum())

    def by_all_but_one_column(self, names: list[str]) -> None:
        """Rows of which one cell was corrected, or a whole column worked out anew."""
        span, distinct = self.repeated_span(), len(np.unique(self.digests(names)[0]))
        whole = self.digests(names)
        for name in names:
            if not ((self.partner < 0).any() and self.free.any()):
                return
            old, new = (x - y for x, y in zip(whole, self.digests([name]), strict=True))
            ours, theirs = np.flatnonzero(self.free), np.flatnonzero(self.partner < 0)
            first, second = pair(old[ours], new[theirs])
            if not len(first) or len(np.unique(old)) < 0.999 * distinct or distinct < len(old) / 2:
                continue
            # A purchase is no correction of a view, nor a return of its sale.
            is_column = 2 * len(first) > min(len(old), len(new))
            is_column &= name not in (self.roles.time, *self.roles.of_event)
            kept = is_column | span[ours[first]]
            self.take(ours[first][kept], theirs[second][kept])

    def by_neighbours(self) -> None:
        """Rows that stand between the same two neighbours on both sides."""
        new = np.flatnonzero(self.partner >= 0)
        steps, span = np.diff(new), self.repeated_span()
        for at in np.flatnonzero((steps > 1) & (steps == np.diff(self.partner[new]))):
            between = np.arange(1, steps[at])
            if (self.free & span)[old := self.partner[new[at]] + between].all():
                self.take(old, new[at] + between)

    def across_sources(self) -> None:
        """The log and an upload may have the same case, under no common key."""
        logged, is_log = is_logged(self.old), bool(is_logged(self.new).any())
        frame = self.new.frame if is_log else self.old.frame.filter(logged)
        names = [x for x in self.roles.needed if x != self.roles.time and frame[x].count()]
        if len(frame) and repeat_chance(self.digests(names)[0]) < _RARE:
            self.take(*self.candidates(names, logged != is_log))

    def deleted(self) -> Array:
        """Only times tell a deleted row from one that has left a sliding window."""
        if self.times is None:
            return np.arange(0)
        (old, new), span = self.times, self.repeated_span()
        gone = self.free & span & (old > np.fmin.reduce(new)) & (old < np.fmax.reduce(new))
        added = new[self.partner < 0]
        is_recording_time = 2 * np.sum(added >= np.fmax.reduce(old)) >= len(added)
        few = gone.sum() <= _MOST_DELETED * span.sum()
        return np.flatnonzero(gone & (few and is_recording_time))


def _by_values(matcher: _Matcher) -> None:
    roles, uploaded = matcher.roles, ~is_logged(matcher.old)
    described = [x for x in roles.descriptive if matcher.is_filled(x)]
    described += [x for x in matcher.extra_columns() if not matcher.is_export_metadata(x)]
    everything = [*described, *roles.targets]
    if roles.time is None and repeat_chance(matcher.digests(everything)[0]) >= _RARE:
        matcher.by_order(described)
    if matcher.free.all():
        # Relabelled rows are evidence too, unless their features are too plain to identify them.
        is_relabelled = matcher.beyond_chance(described, most_chance=0.5)
        if is_relabelled or matcher.beyond_chance(everything):
            matcher.take(*matcher.candidates(everything, uploaded))
        if is_relabelled and matcher.beyond_chance(described, most_chance=0.5):
            matcher.take(*matcher.candidates(described, uploaded))
    else:
        matcher.by_neighbours()
        matcher.take(*matcher.candidates(everything, matcher.repeated_span()))
    matcher.by_neighbours()
    waiting = ~is_labelled(matcher.old, roles) & (roles.time is not None or not matcher.free.all())
    matcher.take(*matcher.candidates(described, matcher.repeated_span() | waiting))
    matcher.by_all_but_one_column(everything)


def find_overlap(old: Table, new: Table, roles: Roles, log_key: str | None = None) -> Overlap:
    """Both tables have one profile. `log_key` is set where `new` is the prediction log."""
    matcher = _Matcher(old, new, roles)
    if log_key is not None:
        matcher.take(*matcher.candidates([log_key]))
    elif not matcher.by_key():
        _by_values(matcher)
    matcher.across_sources()
    return Overlap(matcher.partner, np.arange(0) if log_key else matcher.deleted())
