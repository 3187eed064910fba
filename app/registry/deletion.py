"""Delete models and versions, unless something still needs them."""

import sqlalchemy as sa

from app.db import blobs
from app.db.database import Database, announce
from app.db.schema import ACTIVE, aliases, erasures, jobs, models, versions
from app.errors import Conflict
from app.registry.records import alias_canaries, alias_numbers, find_model, find_version
from models.errors import quote_all


def delete_model(database: Database, name: str) -> None:
    with database.exclusive() as connection:
        _refuse_if_busy(connection, jobs.c.model == name)
        model = find_model(connection, name)
        weights = sa.select(versions.c.blob_id).where(versions.c.model_id == model.id)
        blobs.release(connection, list(connection.scalars(weights)))
        connection.execute(aliases.delete().where(aliases.c.model_id == model.id))
        # A new model of this name counts from 0, and its tokens must count as later.
        connection.execute(erasures.update().filter_by(model=name).values(number=0))
        connection.execute(models.delete().where(models.c.id == model.id))
        announce(connection)


def delete_version(database: Database, name: str, number: int) -> None:
    with database.exclusive() as connection:
        model = find_model(connection, name)
        version = find_version(connection, model, number)
        named = [x for x, at in alias_numbers(connection, model.id).items() if at == number]
        canaries = alias_canaries(connection, model.id)
        named += [alias for alias, canary in canaries.items() if canary.version == number]
        if named:
            raise Conflict(
                "version_in_use", f"The alias {quote_all(named)} names this version. Move it first."
            )
        reading = (jobs.c.version == number) | (jobs.c.kind == "compare")
        _refuse_if_busy(connection, (jobs.c.model == name) & reading)
        blobs.release(connection, [version.blob_id])
        connection.execute(versions.delete().where(versions.c.id == version.id))
        announce(connection, model.id)


def _refuse_if_busy(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    busy = sa.select(jobs.c.id).where(which, jobs.c.state.in_(ACTIVE), jobs.c.parent_id.is_(None))
    if job_id := connection.scalar(busy):
        raise Conflict("model_in_use", f"Job {job_id} is still at work on it. Wait, or cancel it.")
