"""Writes to a recommender's feedback and catalog.

Each write takes numbers from its model's counter, which stays locked until the commit. So the
numbers appear in order, and a process catches up by reading what lies past the last it saw.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from pydantic import AwareDatetime

from app.datasets.row_hashes import RowHashes
from app.db.database import Database
from app.db.schema import catalog, erasures, feedback, models, now
from app.errors import NotFound
from app.registry.records import erasure_ids
from models.shapes import Strict
from models.tasks.recommend.events import Attributes, Event, FeedbackUpdates, UserEvents
from models.tasks.recommend.gone import Patch
from models.tasks.recommend.ids import plain_id, spellings

# Building a statement takes longer than running it.
_ADD_EVENTS = feedback.insert()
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
    last = connection.scalar(_ADVANCE_COUNTER, {"model": model_id, "count": count})
    if last is None:
        raise NotFound("model_not_found", "The model has just been deleted.")
    return range(last - count + 1, last + 1)


def add_events(database: Database, model_id: str, events: Sequence[tuple[str, Event]]) -> range:
    """Returns their numbers."""
    with database.write() as connection:
        numbers = take_numbers(connection, model_id, len(events))
        shared = {"model_id": model_id, "created_at": now()}
        rows = [
            shared | {"number": i, "user": user} | dict(zip(Event._fields[:4], event, strict=False))
            for i, (user, event) in zip(numbers, events, strict=True)
        ]
        connection.execute(_ADD_EVENTS, rows)
    return numbers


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
    connection.execute(erasures.insert().values(dict(erasure) | {"number": number}))
    return deleted


def read_events(connection: sa.Connection, *which: Any) -> dict[str, list[Event]]:
    columns = (feedback.c[name] for name in ("user", *Event._fields[:4]))
    events = defaultdict(list)
    query = sa.select(*columns).where(*which).order_by(feedback.c.number)
    for user, *fields in connection.execute(query):
        events[user].append(Event(*fields))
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
        for start in range(0, len(users), 5_000):
            some = users[start : start + 5_000]
            events = read_events(connection, of_model, feedback.c.user.in_(some))
            for user in some:
                events_by_user[user] = UserEvents(events.get(user, ()), erased.get(plain_id(user)))
    return events_by_user


def read_updates(database: Database, model: str) -> FeedbackUpdates:
    with database.read() as connection:
        # First, so that an erasure in between is not taken for one that the feedback reflects.
        erased = erasure_ids(connection, model)
        model_id = connection.scalar(sa.select(models.c.id).where(models.c.name == model))
        if model_id is None:
            return FeedbackUpdates(erasures=erased)
        database.allow_long(connection)
        items = {item: patch for item, (_, patch) in read_patches(connection, model_id).items()}
        events = read_events(connection, feedback.c.model_id == model_id)
        return FeedbackUpdates(events, items, erased)
