"""Aliases: moving them safely, their history, and going back through it."""

from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from app.db.database import Database, announce
from app.db.paging import Page, Paging, fetch_page
from app.db.schema import alias_moves, aliases, versions
from app.errors import Conflict
from app.names import LIVE
from app.registry.records import (
    Canary,
    alias_canaries,
    alias_numbers,
    find_model,
    find_version,
    no_version,
)
from models.shapes import Record
from models.tasks.reports import Signature

Reason = Literal["first", "promote", "move", "rollback", "delete"]


class AliasMove(Record):
    alias: str
    version: int | None
    """Null where the alias was deleted."""
    previous: int | None
    canary: Canary | None
    reason: Reason
    key_id: str
    created_at: datetime


def point(
    connection: sa.Connection,
    model: sa.Row[Any],
    alias: str,
    number: int,
    reason: Reason,
    key_id: str,
    force: bool,
    canary: Canary | None = None,
) -> AliasMove:
    """Needs an exclusive transaction. A refusal writes nothing."""
    targets = [
        find_version(connection, model, x) for x in (number, *([canary.version] if canary else []))
    ]
    previous = alias_numbers(connection, model.id).get(alias)
    current = targets[0] if previous is None else find_version(connection, model, previous)
    for target in () if force else targets:
        if breaks := Signature(**target.report).breaks_callers_of(Signature(**current.report)):
            raise Conflict(
                "breaking_change",
                f"Sending '{alias}' from version {current.number} to {target.number} would break "
                f'callers: {"; ".join(breaks)}. Send "force": true to do it anyway.',
            )
    split = {"canary": canary.version, "canary_share": canary.share} if canary else {}
    connection.execute(aliases.delete().where(_is(model, alias)))
    connection.execute(
        aliases.insert().values(model_id=model.id, name=alias, version_id=targets[0].id, **split)
    )
    return _record(connection, model, alias, number, previous, reason, key_id, canary)


def move(
    database: Database,
    name: str,
    alias: str,
    number: int,
    key_id: str,
    force: bool,
    canary: Canary | None,
) -> AliasMove:
    with database.exclusive() as connection:
        return point(
            connection, find_model(connection, name), alias, number, "move", key_id, force, canary
        )


def roll_back(database: Database, name: str, alias: str, key_id: str, force: bool) -> AliasMove:
    """Undo the last move that is not undone yet, passing over deleted versions.

    Where there is a canary, that alone is ended.
    """
    with database.exclusive() as connection:
        model = find_model(connection, name)
        current = find_version(connection, model, alias).number
        if alias in alias_canaries(connection, model.id):
            return point(connection, model, alias, current, "rollback", key_id, force)
        trail: list[int | None] = []
        for step in connection.execute(_history(model, alias).order_by(alias_moves.c.id)):
            if step.reason == "rollback":
                while trail[-1] != step.version:
                    trail.pop()
            else:
                trail.append(step.version)
        kept = set(
            connection.scalars(sa.select(versions.c.number).where(versions.c.model_id == model.id))
        )
        for number in reversed(trail):
            if number is not None and number in kept - {current}:
                return point(connection, model, alias, number, "rollback", key_id, force)
        raise Conflict("nothing_to_roll_back", f"'{alias}' has no earlier version to go back to.")


def remove(database: Database, name: str, alias: str, key_id: str) -> None:
    if alias == LIVE:
        raise Conflict("live_is_required", "A model needs `live`. Move it, or delete the model.")
    with database.exclusive() as connection:
        model = find_model(connection, name)
        if (previous := alias_numbers(connection, model.id).get(alias)) is None:
            raise no_version(name, alias)
        connection.execute(aliases.delete().where(_is(model, alias)))
        _record(connection, model, alias, None, previous, "delete", key_id)


def history(database: Database, name: str, alias: str, paging: Paging) -> Page[AliasMove]:
    with database.read() as connection:
        query = _history(find_model(connection, name), alias)
        return fetch_page(
            connection, query, alias_moves.c.id, paging, lambda x: AliasMove(**x._mapping)
        )


def _is(model: sa.Row[Any], alias: str) -> sa.ColumnElement[bool]:
    return sa.and_(aliases.c.model_id == model.id, aliases.c.name == alias)


def _history(model: sa.Row[Any], alias: str) -> Any:
    return alias_moves.select().where(
        alias_moves.c.model_id == model.id, alias_moves.c.alias == alias
    )


def _record(
    connection: sa.Connection,
    model: sa.Row[Any],
    alias: str,
    version: int | None,
    previous: int | None,
    reason: Reason,
    key_id: str,
    canary: Canary | None = None,
) -> AliasMove:
    announce(connection, model.id)
    insert = alias_moves.insert().values(
        model_id=model.id,
        alias=alias,
        version=version,
        previous=previous,
        canary=canary and canary.model_dump(),
        reason=reason,
        key_id=key_id,
    )
    return AliasMove(**connection.execute(insert.returning(alias_moves)).one()._mapping)
