"""Writes to a recommender's feedback and catalog.

Each write takes numbers from its model's counter, which stays locked until the commit. So the
numbers appear in order, and a process catches up by reading what lies past the last it saw.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from typing import Any

import sqlalchemy as sa
from pydantic import AwareDatetime

from app.datasets.row_hashes import RowHashes
from app.db.bulk import insert_columns
from app.db.database import Database
from app.db.schema import catalog, erasures, feedback, models, now
from app.errors import NotFound
from app.recommend.credits import add_credits, erase_credits
from app.recommend.duplicates import Batch, SentEvent, keep_new
from app.registry.records import erasure_ids
from models.shapes import Strict
from models.tasks.recommend.delisted import Patch
from models.tasks.recommend.events import Attributes, Event, FeedbackUpdates, UserEvents
from models.tasks.recommend.ids import plain_id, spellings

#: The fields of an `Event` but the last, which is `created_at`.
_EVENT_COLUMNS = Event._fields[:-1]
# Building a statement takes longer than running it.
_ADVANCE_COUNTER = (
    models.update()
    .where(models.c.id == sa.bindparam("model"))
    .values(activity=models.c.activity + sa.bindparam("count"))
    .returning(models.c.activity)
)


class ErasureRecord(Strict):
    """A row of the table `erasures`."""

    id: str
    model: str
    user: str
    number: int = 0
    reach: list[str] | None
    row_hashes: RowHashes | None
    created_at: AwareDatetime


def take_numbers(connection: sa.Connection, model_id: str, count: int) -> range:
    """Reserve the next `count` numbers of the model's counter, which locks it until commit."""
    last = connection.scalar(_ADVANCE_COUNTER, {"model": model_id, "count": count})
    if last is None:
        raise NotFound("model_not_found", "The model has just been deleted.")
    return range(last - count + 1, last + 1)


def add_events(
    database: Database, model_id: str, batches: Sequence[Batch]
) -> tuple[range, list[list[SentEvent] | None]]:
    """Returns the numbers of the new events, and those events as `keep_new` gives them."""
    with database.write() as connection:
        numbers = take_numbers(connection, model_id, sum(len(x.events) for x in batches))
        kept = keep_new(connection, model_id, batches)
        new = [sent for events in kept for sent in events or ()]
        if unused := len(numbers) - len(new):
            # A repeat is no news, for a schedule or for another process.
            take_numbers(connection, model_id, -unused)
            numbers = numbers[: len(new)]
        if new:
            shared = {"model_id": model_id, "created_at": now()}
            insert_columns(database, connection, feedback, shared, _event_columns(numbers, new))
            add_credits(connection, model_id, new)
    return numbers, kept


def _event_columns(numbers: range, events: Sequence[SentEvent]) -> dict[str, Sequence[object]]:
    sent = dict(zip(SentEvent._fields, zip(*events, strict=True), strict=True))
    columns: dict[str, Sequence[object]] = {"number": numbers}
    columns |= zip(_EVENT_COLUMNS, zip(*sent["event"], strict=True), strict=False)
    columns |= {name: sent[name] for name in ("user", "event_id", "id_digest", "content_digest")}
    # Each column that is bound takes time, also one of nulls.
    return {name: x for name, x in columns.items() if x.count(None) < len(x)}


def patch_items(database: Database, model_id: str, patches: Mapping[str, Attributes]) -> None:
    of_model = catalog.c.model_id == model_id
    with database.write() as connection:
        numbers = take_numbers(connection, model_id, len(patches))
        replaced = catalog.delete().where(of_model, catalog.c.item.in_(patches)).returning(catalog)
        before = {row.item: row for row in connection.execute(replaced)}
        rows = []
        for number, (item, attributes) in zip(numbers, patches.items(), strict=True):
            row = {"model_id": model_id, "item": item, "number": number, "first_number": number}
            if old := before.get(item):
                row["first_number"], attributes = old.first_number, old.attributes | attributes
            rows.append(row | {"attributes": attributes})
        connection.execute(catalog.insert(), rows)


def add_erasure(
    connection: sa.Connection, erasure: ErasureRecord, keep_later_feedback: bool = False
) -> int:
    """Needs an exclusive transaction. Returns how many feedback events it deleted."""
    number = deleted = 0
    if model := connection.execute(models.select().filter_by(name=erasure.model)).first():
        # One that is applied again keeps at least its number, and so ends the same tokens.
        number = take_numbers(connection, model.id, max(erasure.number - model.activity, 1))[-1]
        events = feedback.delete().where(feedback.c.user.in_(spellings(erasure.user)))
        if keep_later_feedback:
            events = events.where(feedback.c.created_at <= erasure.created_at)
        deleted = connection.execute(events.filter_by(model_id=model.id)).rowcount
        erase_credits(connection, model.id, erasure.user)
    connection.execute(erasures.insert().values(dict(erasure) | {"number": number}))
    return deleted


def numbered_events(connection: sa.Connection, *which: Any) -> Iterator[tuple[int, str, Event]]:
    """In order, each with its user."""
    names = ("number", "user", "created_at", *_EVENT_COLUMNS)
    query = sa.select(*(feedback.c[x] for x in names)).where(*which).order_by(feedback.c.number)
    for number, user, created_at, *fields in connection.execute(query):
        yield number, user, Event._make((*fields, created_at.timestamp()))


def read_events(connection: sa.Connection, *which: Any) -> dict[str, list[Event]]:
    events = defaultdict(list)
    for _, user, event in numbered_events(connection, *which):
        events[user].append(event)
    return events


def read_patches(
    connection: sa.Connection, model_id: str, after: int = 0
) -> dict[str, tuple[int, Attributes]]:
    """Items in the order of their first change, each with the number of its last."""
    query = catalog.select().where(catalog.c.model_id == model_id, catalog.c.number > after)
    rows = connection.execute(query.order_by(catalog.c.first_number))
    return {row.item: (row.number, Patch.of(row.attributes, row.number)) for row in rows}


def read_user_events(database: Database, model: str, users: Sequence[str]) -> dict[str, UserEvents]:
    """For a job. An API process keeps these in memory."""
    of_model = feedback.c.model_id == sa.select(models.c.id).filter_by(name=model).scalar_subquery()
    events_by_user: dict[str, UserEvents] = {}
    with database.read() as connection:
        erased = erasure_ids(connection, model)
        for some in batched(users, 5_000, strict=False):
            events = read_events(connection, of_model, feedback.c.user.in_(some))
            for user in some:
                events_by_user[user] = UserEvents(events.get(user, ()), erased.get(plain_id(user)))
    return events_by_user


def read_updates(database: Database, model: str) -> FeedbackUpdates:
    with database.read() as connection:
        # First, so that an erasure in between is not taken for one that the feedback reflects.
        erased = erasure_ids(connection, model)
        counter = sa.select(models.c.id, models.c.activity).filter_by(name=model)
        if (found := connection.execute(counter).first()) is None:
            return FeedbackUpdates(erasures=erased)
        model_id, number = found
        database.allow_long(connection)
        items = {item: patch for item, (_, patch) in read_patches(connection, model_id).items()}
        # Later ones will count as live events, and must not count twice.
        which = feedback.c.model_id == model_id, feedback.c.number <= number
        return FeedbackUpdates(read_events(connection, *which), items, erased, number)
