"""The items that a version knows and does not list, because its table of items lacks them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np

from models.arrays import Array, State
from models.errors import quote_all
from models.tasks.recommend.events import Attributes, FeedbackUpdates

LISTED = -1
#: A table with less of the items that users chose is not the whole catalog.
_PARTIAL = 0.5
#: One with less than this has other ids.
_MISMATCHED = 0.05


class Patch(dict[str, Any]):
    """An item's stored attributes, and the number of their last change."""

    __slots__ = ("number",)
    number: int

    @classmethod
    def of(cls, attributes: Attributes, number: int) -> Patch:
        patch = cls(attributes)
        patch.number = number
        return patch


def _number(patch: Attributes | None) -> int:
    return 0 if patch is None else patch.number if isinstance(patch, Patch) else 1


class Membership(TypedDict):
    """A version's `catalog`. Each array has one entry per item."""

    in_table: Array
    #: `LISTED`, or else the number of the item's last patch before it went, which is 0 for none.
    gone: Array
    #: Whether it is gone although an earlier table had it.
    dropped: Array


def relisted(gone: Array, changes: Mapping[int, Attributes]) -> Array:
    """A patch lists a gone item again, unless it is the patch that the item had when it went."""
    held = (x for x in changes if x < len(gone))
    if back := [x for x in held if gone[x] not in (LISTED, _number(changes[x]))]:
        gone = gone.copy()
        gone[back] = LISTED
    return gone


def offered_by(state: State, patches: Mapping[str, Attributes]) -> set[str]:
    """The items that go unless the next table has them: those of this one, and the dropped."""
    catalog, ids = state["catalog"], state["items"]
    dropped = np.flatnonzero(catalog["dropped"]).tolist()
    found = {ids[x] for x in dropped if catalog["gone"][x] == _number(patches.get(ids[x]))}
    return found.union(ids[x] for x in np.flatnonzero(catalog["in_table"]).tolist())


class ItemsTable(NamedTuple):
    ids: set[str]
    #: In seconds since 1970.
    uploaded_at: float


def find_gone(
    ids: Sequence[str],
    popularity: Array,
    table: ItemsTable,
    offered: set[str],
    updates: FeedbackUpdates,
) -> tuple[Membership, list[str]]:
    """For a new version's items. `offered` is from the live one. Also returns the warnings."""

    def among(names: Iterable[str]) -> Array:
        return np.fromiter(map(set(names).__contains__, ids), bool, len(ids))

    chosen_later = (
        x.item
        for events in updates.events.values()
        for x in events
        if x.kind == "rating" and (x.quantity or 0) >= 0
        if x.received is None or x.received >= table.uploaded_at
    )
    in_table = among(table.ids)
    dropped = ~in_table & among(offered)
    lacking = ~(in_table | dropped | among(updates.items) | among(chosen_later))
    # By the items, or by how often they were chosen, as old logs have a long tail of ended items.
    chosen = (popularity > 0) & (in_table | dropped | lacking)
    covered = 1.0
    if chosen.any():
        covered = max(np.average(in_table[chosen], weights=x) for x in (None, popularity[chosen]))

    def some(mask: Array) -> str:
        return quote_all([ids[x] for x in np.flatnonzero(mask)[:3]])

    warnings = []
    if covered < _MISMATCHED:
        lacking, dropped = lacking | dropped, np.zeros_like(dropped)
    if covered < _PARTIAL and lacking.any():
        warnings.append(
            f"`items` covers {covered:.0%} of what users chose, so it is partial or has other ids. "
            f"The {lacking.sum():,} item(s) that it lacks, such as {some(lacking)}, stay listed."
        )
        lacking[:] = False
    gone = np.full(len(ids), LISTED, np.int64)
    if len(rows := np.flatnonzero(unlisted := lacking | dropped)):
        gone[rows] = [_number(updates.items.get(ids[x])) for x in rows.tolist()]
        warnings.append(
            f"{len(rows):,} item(s) that `items` lacks, such as {some(unlisted)}, are not listed. "
            "To list one, add it to the table or to the catalog."
        )
    return {"in_table": in_table, "gone": gone, "dropped": dropped}, warnings
