"""Erase a user from a recommender.

Datasets and versions never change, so the user is hidden from every read of them instead.
"""

import sqlalchemy as sa

from app.datasets.tables import StoredTable
from app.db import blobs
from app.db.database import Database
from app.db.schema import dataset_users, datasets, erasures, feedback, jobs, versions
from app.recommend.log import take_numbers
from app.recommend.shapes import Erasure
from app.registry.records import STATE_PART
from app.serving.directory import ModelEntry
from models import artifact


def erase(database: Database, model: ModelEntry, user: str) -> int:
    """Returns how many feedback events were deleted."""
    with database.write() as connection:
        (number,) = take_numbers(connection, model.id, 1)
        connection.execute(erasures.delete().filter_by(model=model.name, user=user))
        connection.execute(erasures.insert().values(model=model.name, user=user, number=number))
        _drop_from_profiles(connection, model.name, user)
        events = feedback.delete().filter_by(model_id=model.id, user=user)
        return connection.execute(events).rowcount


def _drop_from_profiles(connection: sa.Connection, model: str, user: str) -> None:
    linked = sa.select(datasets.c.id, datasets.c.columns, dataset_users.c.column)
    linked = linked.join(dataset_users)
    for dataset, columns, position in connection.execute(linked.filter_by(model=model)).all():
        columns[position]["top"] = [x for x in columns[position]["top"] if x["value"] != user]
        connection.execute(datasets.update().filter_by(id=dataset).values(columns=columns))


def what_remains(database: Database, model: ModelEntry, user: str, deleted: int) -> Erasure:
    with database.read() as connection:
        linked = connection.execute(dataset_users.select().filter_by(model=model.name)).all()
        stored = sa.select(versions.c.number, versions.c.blob_id).filter_by(model_id=model.id)
        weights = connection.execute(stored.order_by(versions.c.number)).all()
        scored = sa.select(jobs.c.id).filter_by(model=model.name, kind="score", state="succeeded")
        outputs = list(connection.scalars(scored.order_by(jobs.c.id)))
    holding = {x for x, _, column in linked if StoredTable(database, x).holds(column, user)}
    states = ((x.number, blobs.read_part(database, x.blob_id, STATE_PART)) for x in weights)
    numbers = [number for number, state in states if user in artifact.unpack(state)["users"]]
    return Erasure(
        user=user,
        feedback_deleted=deleted,
        datasets=sorted(holding),
        versions=numbers,
        jobs=outputs,
    )
