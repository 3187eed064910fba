"""What the database tells about storage and schedules, for the metrics and the doctor."""

from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from app.access.keys import ended_by
from app.db.quota import used_bytes
from app.db.schema import (
    blobs,
    jobs,
    keys,
    launches,
    log_blocks,
    models,
    networks,
    now,
    schedules,
    segments,
    versions,
)
from app.operations.schedules import WITH_KEY, stopped_reason

SCHEDULE_STATES = ("active", "skipped", "overdue", "stopped")
#: Workers look every second.
_OVERDUE = timedelta(minutes=1)
_OWNERS = {"datasets": segments, "versions": versions, "scored_files": jobs, "networks": networks}


def bytes_by_kind(connection: sa.Connection) -> dict[str, int]:
    kinds: dict[str, sa.ColumnElement[bool]] = {
        kind: blobs.c.id.in_(sa.select(x.c.blob_id)) for kind, x in _OWNERS.items()
    }
    kinds["versions"] |= blobs.c.id.in_(sa.select(launches.c.blob_id))
    kinds["temporary"] = blobs.c.expires_at.is_not(None)
    total = sa.select(sa.func.sum(blobs.c.size))
    sizes = {kind: total.where(x) for kind, x in kinds.items()}
    sizes["prediction_logs"] = sa.select(sa.func.sum(log_blocks.c.size))
    return {kind: int(connection.scalar(query) or 0) for kind, query in sizes.items()}


def storage_by_key(connection: sa.Connection) -> list[sa.Row[Any]]:
    """Each key that has stored something or has a quota: `id`, `name`, `quota` and `used`."""
    quota, used = keys.c.max_storage_bytes, used_bytes(keys.c.id)
    query = sa.select(keys.c.id, keys.c.name, quota.label("quota"), used.label("used"))
    return list(connection.execute(query.where((used > 0) | quota.is_not(None) & ~ended_by(now()))))


def schedule_states(connection: sa.Connection) -> dict[str, str]:
    """By model."""
    query = WITH_KEY.add_columns(models.c.name).join_from(schedules, models)
    return {row.name: _state(row) for row in connection.execute(query)}


def _state(schedule: sa.Row[Any]) -> str:
    if stopped_reason(schedule):
        return "stopped"
    if schedule.next_at and schedule.next_at < now() - _OVERDUE and not schedule.is_running:
        return "overdue"
    return "active" if schedule.last_skipped is None else "skipped"
