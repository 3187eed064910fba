"""Aliases: moving them safely, their history, and going back through it."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from app.db.database import Database, bump_revision
from app.db.paging import Page, Paging, fetch_page
from app.db.schema import alias_moves, aliases, models, versions
from app.errors import Conflict, Invalid
from app.names import LIVE
from app.registry import records
from app.registry.records import Canary, Shadow, alias_numbers, find_model, find_version
from app.registry.rules import broken_rules
from models.shapes import Record
from models.tasks.reports import Signature

Reason = Literal["first", "promote", "move", "rollback", "delete"]


class AliasMove(Record):
    alias: str
    version: int | None
    """Null where the alias was deleted."""
    previous: int | None
    canary: Canary | None
    shadow: Shadow | None
    reason: Reason
    key_id: str
    created_at: datetime


class RollbackTarget(Record):
    version: int | None
    """Null where there is none. The alias's own, where a rollback only ends a canary or shadow."""


class AliasChange(NamedTuple):
    alias: str
    #: None deletes the alias.
    version: int | None
    reason: Reason
    key_id: str
    canary: Canary | None = None
    shadow: Shadow | None = None


def point(
    connection: sa.Connection, model: sa.Row[Any], change: AliasChange, force: bool = False
) -> AliasMove:
    """Move an alias and record the move. Unless forced, refuse one that would break callers.

    Needs an exclusive transaction. A refusal writes nothing.
    """
    alias, canary, shadow = change.alias, change.canary, change.shadow
    numbers = filter(None, (change.version, canary.version if canary else None))
    targets = [find_version(connection, model, number) for number in numbers]
    previous = alias_numbers(connection, model.id).get(alias)
    for target in () if force else targets:
        current = targets[0] if previous is None else find_version(connection, model, previous)
        breaks = Signature(**target.report).breaks_callers_of(Signature(**current.report))
        if breaks := breaks + broken_rules(connection, current, target):
            cause = (
                f"Sending '{alias}' from version {current.number} to {target.number} would break "
                f"callers: {'; '.join(breaks)}."
            )
            raise Conflict(
                "breaking_change", f'{cause} `"force": true` does it anyway.', cause=cause
            )
    if shadow is not None:
        _check_shadow(connection, model, targets[0], shadow)
    key = {"model_id": model.id, "name": alias}
    connection.execute(aliases.delete().filter_by(**key))
    if targets:
        split = {"canary": canary.version, "canary_share": canary.share} if canary else {}
        split |= {"shadow": shadow.version} if shadow else {}
        connection.execute(aliases.insert().values(version_id=targets[0].id, **key, **split))
    if alias == LIVE and (task := records.task_of(model, targets[0])) != model.task:
        connection.execute(models.update().filter_by(id=model.id).values(task=task))
    bump_revision(connection, model.id)
    row = change._asdict() | {"previous": previous}
    row |= {"canary": canary and canary.model_dump(), "shadow": shadow and shadow.model_dump()}
    insert = alias_moves.insert().values(model_id=model.id, **row).returning(alias_moves)
    return AliasMove(**connection.execute(insert).one()._mapping)


def _check_shadow(
    connection: sa.Connection, model: sa.Row[Any], serving: sa.Row[Any], shadow: Shadow
) -> None:
    """Only the targets must match: the log keeps any further inputs that callers send."""
    of_shadow, of_serving = (
        Signature(**x.report) for x in (find_version(connection, model, shadow.version), serving)
    )
    if shadow.version == serving.number:
        raise Invalid("invalid_request", "A version cannot be its own shadow.")
    if of_shadow.feedback or not of_shadow.has_target_of(of_serving):
        raise Conflict(
            "nothing_to_compare",
            "A shadow must predict the same target from a table's rows as the alias's version.",
        )


def move(database: Database, name: str, change: AliasChange, force: bool) -> AliasMove:
    with database.exclusive() as connection:
        return point(connection, find_model(connection, name), change, force)


def _rollback_target(connection: sa.Connection, model: sa.Row[Any], alias: str) -> RollbackTarget:
    """The version before the last move that is not undone yet. Deleted versions are skipped."""
    current = find_version(connection, model, alias).number
    if alias in records.alias_trials(connection, model.id):
        return RollbackTarget(version=current)
    stack: list[int | None] = []
    for step in connection.execute(_history(model, alias).order_by(alias_moves.c.id)):
        if step.reason == "rollback":
            while stack[-1] != step.version:
                stack.pop()
        else:
            stack.append(step.version)
    kept = set(connection.scalars(sa.select(versions.c.number).filter_by(model_id=model.id)))
    return RollbackTarget(version=next((x for x in reversed(stack) if x in kept - {current}), None))


def rollback_target(database: Database, name: str, alias: str) -> RollbackTarget:
    with database.read() as connection:
        return _rollback_target(connection, find_model(connection, name), alias)


def roll_back(
    database: Database, name: str, alias: str, key_id: str, force: bool, to: int | None
) -> AliasMove:
    with database.exclusive() as connection:
        model = find_model(connection, name)
        number = _rollback_target(connection, model, alias).version
        if to not in (None, number):
            detail = f"A rollback of '{alias}' does not lead to version {to} now, so none was made."
            raise Conflict("alias_moved", detail)
        if number is None:
            detail = f"'{alias}' has no earlier version to go back to."
            raise Conflict("nothing_to_roll_back", detail)
        return point(connection, model, AliasChange(alias, number, "rollback", key_id), force)


def remove(database: Database, name: str, alias: str, key_id: str) -> None:
    if alias == LIVE:
        raise Conflict("live_is_required", "A model needs `live`. Move it, or delete the model.")
    with database.exclusive() as connection:
        model = find_model(connection, name)
        if alias not in alias_numbers(connection, model.id):
            raise records.no_version(name, alias)
        point(connection, model, AliasChange(alias, None, "delete", key_id))


def history(database: Database, name: str, alias: str, paging: Paging) -> Page[AliasMove]:
    with database.read() as connection:
        query = _history(find_model(connection, name), alias)
        return fetch_page(
            connection, query, alias_moves.c.id, paging, lambda x: AliasMove(**x._mapping)
        )


def _history(model: sa.Row[Any], alias: str) -> Any:
    return alias_moves.select().filter_by(model_id=model.id, alias=alias)
