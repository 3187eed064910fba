"""Tell a broken export from a good one, by the rows that it would bring into the history."""

from collections.abc import Iterator, Sequence

import numpy as np

from models.arrays import Array
from models.errors import quote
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
    if 2 * merge.same.sum() > rows and rows < 0.9 * before and (share := merge.lacking()) > 0.1:
        detail = (
            f"It repeats old rows but lacks {share:.0%} of them: {rows:,} rows after {before:,}."
        )
        yield Finding("shrunken", detail)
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


def _reference(merge: Merge) -> Table:
    """The rows that versions learn from, the latest last."""
    rows = np.flatnonzero(merge.history.arrivals != RETIRED)
    if merge.roles.time:
        rows = rows[np.argsort(merge.old.numeric(merge.roles.time)[rows], kind="stable")]
    return Table(merge.old.frame[rows], merge.old.profile)


def _check_rows(old: Table, new: Table, roles: Roles, score: Scorer | None) -> Iterator[Finding]:
    yield from check_columns(old, new, roles, may_be_blank=bool(is_logged(new).any()))
    if roles.ids:
        yield from check_pairs(old, new, roles)
    old, new = (x.take(np.flatnonzero(is_labelled(x, roles))) for x in (old, new))
    if roles.ids and roles.targets and len(old):
        score = rating_scorer(old, roles)
    if score is not None:
        yield from check_target(old, new, roles, score)


def check_content(merge: Merge, score: Scorer | None) -> Iterator[Finding]:
    """`score` is the live version's. The likeliest cause comes first."""
    newly_labelled = merge.changed & ~merge.was_labelled[merge.partner]
    yield from _check_labels(merge, np.flatnonzero(merge.labelled & (merge.added | merge.changed)))
    yield from _check_ids(merge)
    yield from _check_copies(merge)
    corrected, old = merge.changed & ~newly_labelled, _reference(merge)
    if len(rows := np.flatnonzero(merge.added | newly_labelled)):
        yield from _check_rows(old, merge.new.take(rows), merge.roles, score)
    # A few corrections may be anything. Many are judged like new rows, in what they change.
    if len(rows := np.flatnonzero(corrected)) > max(0.2 * np.sum(~merge.added), FEWEST_ROWS):
        for finding in _check_rows(old, merge.new.take(rows), merge.roles, score):
            names = [finding.column] if finding.column else merge.roles.needed
            before, after = (row_digests(x, names) for x in (merge.old, merge.new))
            if np.mean(before[merge.partner[rows]] != after[rows]) > 0.25:
                yield finding
