"""An alert is open while its cause lasts. A model has at most one open alert of each kind."""

from datetime import datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa

from app.access.principal import Principal
from app.alerts import outbox
from app.db.database import Database, new_id
from app.db.paging import Page, Paging, fetch_page
from app.db.schema import alerts, models, now
from app.names import Name
from models.shapes import Record

AlertKind = Literal[
    "decay", "drift", "canary_worse", "schedule_failed", "schedule_stopped", "schedule_held_back"
]
AlertState = Literal["open", "resolved"]
IS_OPEN = alerts.c.resolved_at.is_(None)
_OF_DELETED_MODEL = alerts.c.model_id.is_(None)
_KEEP_RESOLVED = timedelta(days=90)


class Alert(Record):
    id: str
    kind: AlertKind
    model: str
    version: int | None
    detail: str
    state: AlertState
    created_at: datetime
    resolved_at: datetime | None


class AlertFilter(Paging):
    model: Name | None = None
    kind: AlertKind | None = None
    state: AlertState | None = None


def _alert(row: sa.Row[Any]) -> Alert:
    return Alert(state="resolved" if row.resolved_at else "open", **row._mapping)


def _change(connection: sa.Connection, statement: sa.Insert | sa.Update) -> None:
    """Open or resolve alerts, each with its message for the webhook."""
    for alert in map(_alert, connection.execute(statement.returning(alerts)).all()):
        event = outbox.RESOLVED if alert.resolved_at else outbox.OPENED
        outbox.add(connection, event, alert.id, alert.created_at, alert.model_dump(mode="json"))


def _resolve(connection: sa.Connection, *which: sa.ColumnElement[bool]) -> None:
    _change(connection, alerts.update().where(IS_OPEN, *which).values(resolved_at=now()))


def find_open(connection: sa.Connection, model_id: str, kind: AlertKind) -> sa.Row[Any] | None:
    query = alerts.select().filter_by(model_id=model_id, kind=kind, resolved_at=None)
    return connection.execute(query).first()


def open_alert(
    connection: sa.Connection,
    model_id: str,
    kind: AlertKind,
    detail: str,
    version: int | None = None,
) -> None:
    """Needs an exclusive transaction. A repeat for the same version only updates the detail."""
    # It may quote a column's name, and Postgres stores no NUL.
    detail = detail.replace("\0", "")
    if (found := find_open(connection, model_id, kind)) and found.version == version:
        connection.execute(alerts.update().filter_by(id=found.id).values(detail=detail))
        return
    resolve_alert(connection, model_id, kind)
    name = sa.select(models.c.name).filter_by(id=model_id).scalar_subquery()
    row = {"model_id": model_id, "kind": kind, "version": version, "detail": detail}
    _change(connection, alerts.insert().values(id=new_id(), model=name, **row))


def resolve_alert(connection: sa.Connection, model_id: str, kind: AlertKind) -> None:
    """Needs an exclusive transaction."""
    _resolve(connection, alerts.c.model_id == model_id, alerts.c.kind == kind)


def page(database: Database, principal: Principal, wanted: AlertFilter) -> Page[Alert]:
    query = alerts.select().filter_by(
        **wanted.model_dump(include={"model", "kind"}, exclude_none=True)
    )
    query = query.where(~_OF_DELETED_MODEL)
    if wanted.state is not None:
        query = query.where(IS_OPEN if wanted.state == "open" else ~IS_OPEN)
    if principal.models is not None:
        query = query.where(alerts.c.model.in_(principal.models))
    with database.read() as connection:
        return fetch_page(connection, query, alerts.c.id, wanted, _alert)


def all_open(connection: sa.Connection) -> list[Alert]:
    query = alerts.select().where(IS_OPEN, ~_OF_DELETED_MODEL).order_by(alerts.c.id)
    return list(map(_alert, connection.execute(query)))


def remove_old(connection: sa.Connection) -> None:
    """Needs an exclusive transaction. The webhook hears that a deleted model's alerts are over."""
    _resolve(connection, _OF_DELETED_MODEL)
    is_old = alerts.c.resolved_at < now() - _KEEP_RESOLVED
    connection.execute(alerts.delete().where(is_old | _OF_DELETED_MODEL))
    outbox.remove_old(connection)
