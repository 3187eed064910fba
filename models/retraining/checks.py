"""Tell a broken export from a good one, by the rows that it would bring into the history."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from models.arrays import Array
from models.errors import quote
from models.retraining.backtest import backtest
from models.retraining.column_checks import check_columns
from models.retraining.columns import Roles, digests_of, is_labelled, is_logged, row_digests
from models.retraining.findings import FEWEST_ROWS, Fault, Finding
from models.retraining.history import RETIRED, Merge
from models.retraining.overlap import pair
from models.retraining.target_checks import Scorer, check_pairs, check_target, rating_scorer
from models.tables.table import Table

#: An upload with under this share of the fewest new rows of late was cut short.
_TRUNCATED = 0.25
_RECENT_UPLOADS, _FEWEST_MOMENTS = 6, 5


def check_size(merge: Merge, earlier: Sequence[tuple[int, int]]) -> Iterator[Finding]:
    """`earlier` has the rows of each upload that was taken, and how many of them were new."""
    rows, added = len(merge.new), int(merge.added.sum())
    before = earlier[-1][0] if earlier and not merge.is_empty else len(merge.old)
    if 2 * merge.same.sum() > rows and rows < 0.9 * before:
        # One that lacks only the oldest rows may be a window, unless it brings nothing or follows
        # a whole export.
        last_rows, last_added = earlier[-1] if earlier else (len(merge.old), len(merge.old))
        follows_whole = last_added < last_rows >= 0.9 * len(merge.old)
        is_no_window = merge.is_empty or (follows_whole and merge.same.sum() > 0.8 * rows)
        share = merge.lacking()
        if is_no_window and rows < 0.9 * last_rows:
            share = 1 - (rows - added) / len(merge.old)
        if share > 0.1:
            detail = f"It repeats old rows but lacks {share:.0%} of them"
            yield Finding("shrunken", f"{detail}: {rows:,} rows after {before:,}.")
    usual = [new for _, new in earlier[-_RECENT_UPLOADS:] if new]
    if len(usual) >= 2 and 0 < added < _TRUNCATED * min(usual) and not merge.changed.any():
        detail = f"It has {added:,} new rows, and recent uploads had {min(usual):,} or more."
        yield Finding("shrunken", f"{detail} It may be truncated.")


def _check_copies(merge: Merge) -> Iterator[Finding]:
    if (added := int(merge.added.sum())) < FEWEST_ROWS:
        return
    names = merge.old.frame.columns
    old, new = (row_digests(x, names) for x in (merge.old, merge.new))
    copies = 1 - len(np.setdiff1d(new[merge.added], new[~merge.added])) / added
    # More rows repeat more by chance.
    usual = (1 - len(np.unique(old)) / len(old)) * max(1, added / len(old))
    if usual < 0.5 and copies > min(2 * usual + 0.1, usual + 0.4 * (1 - usual)):
        detail = f"{copies:.0%} of the new rows are duplicates, against {usual:.0%} in the history."
        yield Finding("duplicated", detail)


def _check_labels(merge: Merge, learned: Array) -> Iterator[Finding]:
    """Rows may wait for their labels, if the history has rows that do."""
    blank = int(np.sum(merge.added & ~merge.labelled))
    if blank > 9 * len(learned) and blank > 2 * np.sum(~merge.was_labelled):
        name = merge.roles.targets[0]
        yield Finding("no_target", f"Column {quote(name)} is blank in {blank:,} new rows.", name)


def _check_ids(merge: Merge) -> Iterator[Finding]:
    """An export may repeat the old rows in all but their users, or all but their items."""
    for name in merge.roles.ids:
        old, new = digests_of(merge.old, name), digests_of(merge.new, name)
        repeated = int(np.sum(~merge.added))
        if merge.roles.time:
            rows = pair(merge.old_digests - old, merge.digests - new)[1]
            moments = len(np.unique(merge.new.numeric(merge.roles.time)[rows]))
            # Within a few moments, other rows agree so by chance.
            if moments >= _FEWEST_MOMENTS and 2 * len(rows) > len(new):
                repeated = max(repeated, len(rows))
        paired = np.flatnonzero(~merge.added)
        if (
            repeated >= FEWEST_ROWS
            and 2 * np.sum(old[merge.partner[paired]] == new[paired]) < repeated
        ):
            fault: Fault = "shuffled" if np.isin(new, old).mean() > 0.5 else "respelled"
            yield Finding(
                fault, f"Column {quote(name)} differs in most old rows, as if {fault}.", name
            )


def _reference(merge: Merge, without: Array) -> Table:
    """The rows that versions learn from, the latest last."""
    rows = np.setdiff1d(
        np.flatnonzero(merge.history.arrivals != RETIRED), without, assume_unique=True
    )
    if merge.roles.time:
        rows = rows[np.argsort(merge.old.numeric(merge.roles.time)[rows], kind="stable")]
    return Table(merge.old.frame[rows], merge.old.profile)


def _check_rows(
    old: Table, new: Table, roles: Roles, score: Scorer | None, expects_change: bool
) -> Iterator[Finding]:
    yield from check_columns(old, new, roles, may_be_blank=bool(is_logged(new).any()))
    if roles.ids:
        yield from check_pairs(old, new, roles)
    old, new = (x.take(np.flatnonzero(is_labelled(x, roles))) for x in (old, new))
    if roles.ids and roles.targets and len(old):
        score = rating_scorer(old, roles)
    against_live = check_target(old, new, roles, score) if score else ()
    for finding in chain(against_live, backtest(old, new, roles, score)):
        # Decay moves a quantity anywhere. Labels that have changed places are rather miscoded.
        is_decay = finding.fault == "unexpected" or (
            finding.fault == "flipped" and not roles.has_classes
        )
        if not (expects_change and is_decay):
            yield finding


def _has_many_corrections(merge: Merge, corrected: Array) -> bool:
    """Whether they are a fifth of the old rows, or change the target in much of some period."""
    if corrected.sum() > max(0.2 * np.sum(~merge.added), FEWEST_ROWS):
        return True
    old, new = (row_digests(x, list(merge.roles.targets)) for x in (merge.old, merge.new))
    retargeted = corrected & (old[merge.partner] != new)
    if merge.roles.time:
        retargeted = retargeted[np.argsort(merge.new.numeric(merge.roles.time), kind="stable")]
    if len(places := np.flatnonzero(retargeted)) <= FEWEST_ROWS:
        return False
    # The middle half, so that a few corrections elsewhere do not widen the period.
    first, last = np.quantile(places, [0.25, 0.75])
    return bool(len(places) / 2 > 0.4 * (last - first))


def check_content(merge: Merge, score: Scorer | None, expects_change: bool) -> Iterator[Finding]:
    """`score` is the live version's. The likeliest cause comes first.

    With `expects_change`, a target that decay could explain passes.
    """
    newly_labelled = merge.changed & ~merge.was_labelled[merge.partner]
    corrected = merge.changed & ~newly_labelled

    def check(rows: Array, without: Array) -> Iterator[Finding]:
        old, new = _reference(merge, without), merge.new.take(rows)
        return _check_rows(old, new, merge.roles, score, expects_change)

    yield from _check_labels(merge, np.flatnonzero(merge.labelled & (merge.added | merge.changed)))
    yield from _check_ids(merge)
    yield from _check_copies(merge)
    if len(rows := np.flatnonzero(merge.added | newly_labelled)):
        yield from check(rows, rows[:0])
    # A few corrections may be anything. Many are judged like new rows, in what they change.
    if _has_many_corrections(merge, corrected):
        replaced = merge.partner[rows := np.flatnonzero(corrected)]
        # What they replace may be what is wrong, so it is no measure while enough else remains.
        is_little = 2 * len(rows) < np.sum(merge.history.arrivals != RETIRED)
        for finding in check(rows, replaced if is_little else rows[:0]):
            names = [finding.column] if finding.column else merge.roles.needed
            before, after = (row_digests(x, names) for x in (merge.old, merge.new))
            if np.mean(before[replaced] != after[rows]) > 0.25:
                yield replace(finding, is_of_corrections=True)
