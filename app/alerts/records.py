"""An alert is open while its cause lasts. A model has at most one open alert of each kind."""

from typing import Any, Literal

import sqlalchemy as sa

from app.db.database import new_id
from app.db.schema import alerts, now

AlertKind = Literal[
    "decay", "drift", "canary_worse", "schedule_failed", "schedule_stopped", "schedule_held_back"
]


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
    if (found := find_open(connection, model_id, kind)) and found.version == version:
        connection.execute(alerts.update().filter_by(id=found.id).values(detail=detail))
        return
    resolve_alert(connection, model_id, kind)
    row = {"model_id": model_id, "kind": kind, "version": version, "detail": detail}
    connection.execute(alerts.insert().values(id=new_id(), **row))


def resolve_alert(connection: sa.Connection, model_id: str, kind: AlertKind) -> None:
    """Needs an exclusive transaction."""
    still_open = alerts.update().filter_by(model_id=model_id, kind=kind, resolved_at=None)
    connection.execute(still_open.values(resolved_at=now()))
