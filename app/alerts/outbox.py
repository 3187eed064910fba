"""Messages for the webhook: a transactional outbox, from which a delivered message is deleted.

Every process records them, as it cannot know whether some worker has a webhook.
"""

import random
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from app.db.database import Database, new_id
from app.db.schema import alerts, now, service
from app.db.schema import webhook_messages as messages
from models.parsing import to_json

OPENED, RESOLVED = "alert.opened", "alert.resolved"
_FIRST_DELAY, _LONGEST_DELAY = 5, 3600
_RETRY_FOR, _KEEP = timedelta(days=3), timedelta(days=7)
#: When no worker has had a webhook for so long, it counts as turned off.
_OFF_AFTER = timedelta(days=1)


def add(
    connection: sa.Connection, event: str, alert_id: str, opened_at: datetime, data: dict[str, Any]
) -> None:
    timestamp = data["resolved_at"] or data["created_at"]
    body = to_json({"type": event, "timestamp": timestamp, "data": data}).decode()
    row = {"event": event, "alert_id": alert_id, "opened_at": opened_at, "body": body}
    connection.execute(messages.insert().values(id=new_id(), due=0, **row))


def _is_off(seen_at: datetime | None) -> bool:
    return seen_at is None or seen_at < now() - _OFF_AFTER


def mark_on(database: Database) -> None:
    """Note that a worker has a webhook. Alerts that came and went while none had are not sent."""
    with database.exclusive() as connection:
        seen_at = connection.scalar(sa.select(service.c.webhook_seen_at))
        if _is_off(seen_at):
            still_open = sa.select(alerts.c.id).where(
                alerts.c.resolved_at.is_(None), alerts.c.model_id.is_not(None)
            )
            opened_while_off = sa.true() if seen_at is None else messages.c.opened_at > seen_at
            stale = messages.delete().where(
                opened_while_off, messages.c.alert_id.not_in(still_open)
            )
            connection.execute(stale)
        connection.execute(service.update().values(webhook_seen_at=now()))


def claim(database: Database, seconds: float) -> sa.Row[Any] | None:
    """Lease the next due message for so many seconds. An alert's opening goes before its end."""
    earlier = messages.alias()
    opening_is_pending = sa.exists().where(
        messages.c.event == RESOLVED,
        earlier.c.alert_id == messages.c.alert_id,
        earlier.c.event == OPENED,
        earlier.c.due.is_not(None),
    )
    is_due = messages.c.due <= database.clock()
    first = (
        sa.select(messages.c.id).where(is_due, ~opening_is_pending).order_by("due", "id").limit(1)
    )
    # A read first, so that an idle worker writes nothing.
    if (message_id := database.query(first).scalar()) is None:
        return None
    taken = messages.update().filter_by(id=message_id).where(is_due)
    taken = taken.values(due=database.clock() + seconds, attempts=messages.c.attempts + 1)
    with database.write() as connection:
        return connection.execute(taken.returning(messages)).first()


def delivered(database: Database, message: sa.Row[Any]) -> None:
    database.execute(messages.delete().filter_by(id=message.id))


def retry_delay(attempts: int, asked: float = 0) -> float:
    """Exponential backoff with jitter, or longer where the receiver `asked` for that."""
    backoff = _FIRST_DELAY * 2.0 ** min(attempts - 1, 20)
    return min(max(backoff, asked), _LONGEST_DELAY) * random.uniform(1, 1.2)


def failed(database: Database, message: sa.Row[Any], cause: str, retry_after: float | None) -> bool:
    """Returns whether it will be tried again, which a `retry_after` of None rules out."""
    due = None
    if retry_after is not None and message.created_at > now() - _RETRY_FOR:
        due = database.clock() + retry_delay(message.attempts, retry_after)
    this_attempt = messages.update().filter_by(id=message.id, attempts=message.attempts)
    database.execute(this_attempt.values(due=due, last_failure=cause))
    return due is not None


def undelivered(connection: sa.Connection, is_on: bool = False) -> list[sa.Row[Any]]:
    """Oldest first. There are none while the webhook is off, unless the caller knows it `is_on`."""
    if not is_on and _is_off(connection.scalar(sa.select(service.c.webhook_seen_at))):
        return []
    query = sa.select(messages.c.created_at, messages.c.due, messages.c.last_failure)
    return list(connection.execute(query.order_by(messages.c.id)))


def remove_old(connection: sa.Connection) -> None:
    connection.execute(messages.delete().where(messages.c.created_at < now() - _KEEP))
