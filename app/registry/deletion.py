"""Delete models and versions, unless something still needs them."""

import sqlalchemy as sa

from app.access.principal import Principal
from app.db import blobs
from app.db.database import Database, bump_revision
from app.db.schema import ACTIVE, aliases, erasures, jobs, models, versions
from app.errors import Conflict
from app.registry.publish import end_launch
from app.registry.records import alias_numbers, alias_trials, find_model, find_version
from models.catalog import FAMILIES
from models.errors import quote_all


def delete_model(database: Database, name: str, caller: Principal) -> None:
    with database.exclusive() as connection:
        refuse_if_in_use(connection, name)
        model = find_model(connection, name)
        _refuse_if_base(connection, name, None, caller)
        # Its feedback and its prediction log go with it.
        database.allow_long(connection)
        weights = sa.select(versions.c.blob_id).where(versions.c.model_id == model.id)
        blobs.release(connection, list(connection.scalars(weights)))
        end_launch(connection, model.id)
        connection.execute(aliases.delete().where(aliases.c.model_id == model.id))
        # A new model of this name counts from 0, and its tokens must count as later.
        connection.execute(erasures.update().filter_by(model=name).values(number=0))
        connection.execute(models.delete().where(models.c.id == model.id))
        bump_revision(connection)


def delete_version(
    database: Database, name: str, number: int, caller: Principal | None = None
) -> None:
    """Without a caller, it is retention that deletes."""
    with database.exclusive() as connection:
        model = find_model(connection, name)
        version = find_version(connection, model, number)
        named = [x for x, at in alias_numbers(connection, model.id).items() if at == number]
        named += [x for x, tried in alias_trials(connection, model.id).items() if number in tried]
        if named:
            raise Conflict(
                "version_in_use", f"The alias {quote_all(named)} names this version. Move it first."
            )
        reading = (jobs.c.version == number) | (jobs.c.kind == "compare")
        _refuse_if_busy(connection, (jobs.c.model == name) & reading)
        _refuse_if_base(connection, name, number, caller)
        blobs.release(connection, [version.blob_id])
        connection.execute(versions.delete().where(versions.c.id == version.id))
        bump_revision(connection, model.id)


def _refuse_if_base(
    connection: sa.Connection, name: str, number: int | None, caller: Principal | None
) -> None:
    """Refuse to delete the base version of a model that the caller cannot reach.

    Retraining finds its base by name, so the caller could then put other weights in its place.
    """
    trained = sa.select(models.c.name, versions.c.family, versions.c.request).join(versions)
    training = sa.select(jobs.c.model, jobs.c.family, jobs.c.request).filter_by(kind="train")
    for query in (
        trained.where(versions.c.job_id.is_not(None)),
        training.where(jobs.c.state.in_(ACTIVE)),
    ):
        mentions = sa.cast(query.selected_columns.request, sa.Text).contains(f'"{name}:')
        for model, family, request in connection.execute(query.where(mentions)).all():
            if model == name or (caller is not None and caller.reaches(model)):
                continue
            base = FAMILIES[family].request.model_validate(request).base_version()
            if base is not None and base[0] == name and number in (None, int(base[1])):
                raise Conflict(
                    "model_in_use" if number is None else "version_in_use",
                    f"A model that this key does not reach has {name}:{base[1]} as its base. "
                    "Delete it with a key that reaches that model too.",
                )


def refuse_if_in_use(connection: sa.Connection, name: str) -> None:
    _refuse_if_busy(connection, jobs.c.model == name)


def _refuse_if_busy(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    busy = sa.select(jobs.c.id).where(which, jobs.c.state.in_(ACTIVE), jobs.c.parent_id.is_(None))
    if job_id := connection.scalar(busy):
        raise Conflict("model_in_use", f"Job {job_id} is still at work on it. Wait, or cancel it.")
