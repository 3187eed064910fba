"""Open and resolve `drift` alerts, from the windows of counts that API processes fill."""

from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from app.alerts.records import IS_OPEN, find_open, open_alert, resolve_alert
from app.db.database import Database
from app.db.schema import alerts, aliases, drift, now, versions
from app.db.schema import drift_windows as windows
from app.names import LIVE
from models.insight.shift import WINDOW_ROWS, judge

#: The rows without drift that resolve an alert.
_CALM_ROWS = 2 * WINDOW_ROWS
#: Against flapping: an alert that reopens within this time resolves only after as long again.
_FLAP_INTERVAL = timedelta(days=1)

_LIVE = (
    sa.select(versions.c.id, versions.c.model_id, versions.c.number)
    .join(aliases, aliases.c.version_id == versions.c.id)
    .where(aliases.c.name == LIVE)
)
_FULL = _LIVE.join(windows).where(windows.c.rows >= WINDOW_ROWS)
_STILL_SERVED = _LIVE.where(
    versions.c.model_id == alerts.c.model_id,
    versions.c.number == alerts.c.version,
    sa.exists().where(drift.c.version_id == versions.c.id),
).exists()
_ENDED = sa.select(alerts.c.model_id).where(
    IS_OPEN, alerts.c.kind == "drift", alerts.c.model_id.is_not(None), ~_STILL_SERVED
)
_MODELS_TO_CHECK = sa.union(_FULL.with_only_columns(versions.c.model_id), _ENDED)


def check_drift(database: Database) -> None:
    """With nothing to do, this is one small query."""
    for model_id in database.query(_MODELS_TO_CHECK).scalars():
        with database.exclusive() as connection:
            if connection.scalar(_ENDED.where(alerts.c.model_id == model_id)):
                resolve_alert(connection, model_id, "drift")
            full = _FULL.add_columns(windows).where(versions.c.model_id == model_id)
            if window := connection.execute(full).first():
                _check_window(connection, window)


def _check_window(connection: sa.Connection, window: sa.Row[Any]) -> None:
    verdict = judge(window.baselines, window.counts)
    calm_rows = window.calm_rows + window.rows if verdict.is_calm else 0
    drifted_at = now() if verdict.detail else window.drifted_at
    emptied = windows.update().filter_by(version_id=window.id).values(rows=0, counts=None)
    connection.execute(emptied.values(calm_rows=calm_rows, drifted_at=drifted_at))
    if verdict.detail:
        open_alert(connection, window.model_id, "drift", verdict.detail, window.number)
    elif calm_rows >= _CALM_ROWS and (alert := find_open(connection, window.model_id, "drift")):
        earlier = alerts.select().filter_by(
            model_id=alert.model_id, kind="drift", version=alert.version
        )
        has_reopened = connection.scalar(
            earlier.where(alerts.c.resolved_at > alert.created_at - _FLAP_INTERVAL)
        )
        if not has_reopened or (drifted_at or alert.created_at) < now() - _FLAP_INTERVAL:
            resolve_alert(connection, window.model_id, "drift")
