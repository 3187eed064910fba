"""Attribute clicks and conversions to the lists that feedback names, as it is stored."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import batched
from math import inf
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.db.schema import list_clicks as clicks
from app.db.schema import list_conversions as conversions
from app.recommend.duplicates import SentEvent
from app.recommend.list_counts import Cell, add_counts, cell_of
from app.recommend.list_ids import Credit, ListIds, ServedPage, Uncredited
from models.tasks.recommend.ids import plain_id
from models.tasks.recommend.scale import Role, Scale

#: In seconds: how far apart two pages of one list can be.
_PAGE_GAP = 3_600
_ROWS_PER_STATEMENT = 2_000


class _Click(NamedTuple):
    """A row of `list_clicks`."""

    page: int
    list: int
    served_at: int
    topic: int
    version: int
    kind: int
    move: int
    bucket: int
    lacks_first_page: bool
    user: str | None


_CLICKS = sa.select(*(clicks.c[x] for x in _Click._fields))


def find_credits(
    ids: ListIds, model_id: str, scale: Scale, events: Sequence[SentEvent]
) -> tuple[list[SentEvent], list[str]]:
    """The events with their credits, and a warning for each fault among their ids."""
    found, now = list(events), time.time()
    faults: defaultdict[str, dict[int, None]] = defaultdict(dict)
    for place, sent in enumerate(events):
        if (amount := _amount(scale, sent)) < 0:
            found[place] = sent._replace(returned=-amount)
        if sent.list_id is not None:
            try:
                page = ids.read(sent.list_id, model_id, sent.user, sent.event.item, now)
            except Uncredited as fault:
                faults[str(fault)][sent.row] = None
                continue
            if scale.interest(sent.event) > 0:
                bought = amount if scale.is_conversion(sent.event) else 0
                found[place] = sent._replace(credit=Credit(page, bought))
    return found, [
        f"Row {min(rows) + 1}{f' (and {len(rows) - 1:,} more)' * (len(rows) > 1)} is stored, but "
        f"credited to no list: its `list` {fault}."
        for fault, rows in faults.items()
    ]


def _amount(scale: Scale, sent: SentEvent) -> float:
    """How many of the item an event is about. Below 0 for a return."""
    role, _, amount = scale.meaning(sent.event.type, sent.event.value, sent.event.quantity)
    return -amount if role == Role.RETURN else amount if role == Role.CONVERSION else 1


def _taken_back(sent: SentEvent) -> float:
    return inf if sent.event.kind in ("undo", "retract") else sent.returned


def add_credits(connection: sa.Connection, model_id: str, events: Sequence[SentEvent]) -> None:
    """The events are new, and the transaction has locked the model's row."""
    relevant = (x for x in events if x.credit or _taken_back(x))
    for some in batched(relevant, _ROWS_PER_STATEMENT, strict=False):
        pages = {x.credit.page: plain_id(x.user) for x in reversed(some) if x.credit}
        lists, clicked = _add_clicks(connection, model_id, pages) if pages else ({}, Counter())
        converted = _change_conversions(connection, model_id, some, lists)
        add_counts(connection, model_id, clicks=clicked, conversions=converted)


def _add_clicks(
    connection: sa.Connection, model_id: str, users: dict[ServedPage, str]
) -> tuple[dict[int, int], Counter[Cell]]:
    """Returns each page's list, and the lists that had no click before."""
    of_model = clicks.c.model_id == model_id
    known = sa.select(clicks.c.page, clicks.c.list).where(clicks.c.page.in_(x.page for x in users))
    lists = dict(connection.execute(known.where(of_model)).all())
    new = sorted(
        (x for x in users if x.page not in lists), key=lambda x: (x.served_at, -x.is_first)
    )
    if not new:
        return lists, Counter()
    near = _CLICKS.where(
        of_model,
        clicks.c.user.in_({users[x] for x in new}),
        clicks.c.served_at.between(new[0].served_at - _PAGE_GAP, new[-1].served_at + _PAGE_GAP),
    )
    has_later_page = not all(x.is_first for x in new)
    related: defaultdict[object, list[_Click]] = defaultdict(list)
    for row in connection.execute(
        near if has_later_page else near.filter_by(lacks_first_page=True)
    ):
        related[row.user, row.version, row.kind, row.topic].append(_Click(*row))
    added, clicked = [], Counter[Cell]()
    for page in new:
        others = related[users[page], page.version, page.kind, page.topic]
        if (other := _page_of_same_list(page, others)) is None:
            clicked[cell_of(page)] += 1
        elif page.is_first:
            others[others.index(other)] = other._replace(lacks_first_page=False)
            completed = clicks.update().where(of_model, clicks.c.page == other.page)
            connection.execute(completed.values(lacks_first_page=False))
        lists[page.page] = other.list if other else page.page
        served = page.served_at, page.topic, page.version, page.kind, page.move, page.bucket
        click = _Click(
            page.page, lists[page.page], *served, not (other or page.is_first), users[page]
        )
        added.append(click._asdict() | {"model_id": model_id})
        if has_later_page:
            others.append(click)
    connection.execute(clicks.insert(), added)
    return lists, clicked


def _page_of_same_list(page: ServedPage, others: Sequence[_Click]) -> _Click | None:
    """The user's nearest clicked page that may belong to the same list.

    The match is by time, as equal requests get equal cursors, which so name no first page.
    """

    def fits(other: _Click) -> bool:
        if other.served_at <= page.served_at and not page.is_first:
            return True
        return other.served_at >= page.served_at and other.lacks_first_page

    def gap(other: _Click) -> int:
        return abs(other.served_at - page.served_at)

    return min((x for x in others if fits(x) and gap(x) <= _PAGE_GAP), key=gap, default=None)


def _change_conversions(
    connection: sa.Connection, model_id: str, events: Sequence[SentEvent], lists: dict[int, int]
) -> Counter[Cell]:
    """Returns the change in converted lists."""
    events = [x for x in events if x.credit is None or x.credit.bought]
    if not events:
        return Counter()
    stored = conversions.select().where(
        conversions.c.model_id == model_id,
        conversions.c.user.in_({plain_id(x.user) for x in events}),
        conversions.c.item.in_({x.event.item for x in events}),
    )
    held: defaultdict[tuple[str, str], dict[int, dict[str, Any]]] = defaultdict(dict)
    for stored_row in connection.execute(stored).mappings():
        held[stored_row["user"], stored_row["item"]][stored_row["list"]] = dict(stored_row)
    changed: dict[tuple[str, str, int], dict[str, Any]] = {}
    for sent in events:
        user, item = plain_id(sent.user), sent.event.item
        rows = held[user, item]
        if sent.credit:
            key = {"user": user, "item": item, "list": lists[sent.credit.page.page]}
            new = {"model_id": model_id, "served_at": sent.credit.page.served_at, "quantity": 0}
            row = rows.setdefault(lists[sent.credit.page.page], key | new)
            row["quantity"] += sent.credit.bought
        else:
            _take_back(rows.values(), _taken_back(sent))
        changed |= {(user, item, x): row for x, row in rows.items()}
    if not changed:
        return Counter()
    touched = {x for *_, x in changed}
    before = _converted(connection, model_id, touched)
    same = (conversions.c[x] == sa.bindparam(x) for x in ("model_id", "user", "item", "list"))
    connection.execute(conversions.delete().where(*same), list(changed.values()))
    if left := [x for x in changed.values() if x["quantity"] > 0]:
        connection.execute(conversions.insert(), left)
    after = _converted(connection, model_id, touched)
    after.subtract(before)
    return after


def _take_back(rows: Collection[dict[str, Any]], quantity: float) -> None:
    """Subtract a returned quantity from the conversions, those of the latest list first."""
    for row in sorted(rows, key=lambda x: -x["served_at"]):
        taken = min(quantity, row["quantity"])
        row["quantity"] -= taken
        quantity -= taken


def _converted(connection: sa.Connection, model_id: str, lists: Collection[int]) -> Counter[Cell]:
    has_conversion = sa.exists().where(
        conversions.c.model_id == model_id, conversions.c.list == clicks.c.page
    )
    query = _CLICKS.where(clicks.c.model_id == model_id, clicks.c.page.in_(lists), has_conversion)
    return Counter(map(cell_of, connection.execute(query)))


def erase_credits(connection: sa.Connection, model_id: str, user: str) -> None:
    """The counts stay, as they name nobody."""
    which = {"model_id": model_id, "user": plain_id(user)}
    connection.execute(clicks.update().filter_by(**which).values(user=None))
    connection.execute(conversions.delete().filter_by(**which))
