"""Remove what is kept beside a recommender's feedback, once it is too old to matter."""

import time

import sqlalchemy as sa

from app.db.database import Database
from app.db.schema import feedback_requests, list_clicks, list_conversions, list_counts, models
from app.recommend.list_ids import DAY_SECONDS

#: A return takes a conversion back for as long as the clicks are kept.
_KEY_DAYS, _CLICK_DAYS, _COUNT_DAYS = 30, 90, 400
_ROWS_PER_STATEMENT = 2_000


def expire(database: Database) -> None:
    """A few rows at a time, so that other writers pass."""
    now = int(time.time())
    for when, days in (
        (feedback_requests.c.sent_at, _KEY_DAYS),
        (list_conversions.c.served_at, _CLICK_DAYS),
        (list_clicks.c.served_at, _CLICK_DAYS),
    ):
        key = list(when.table.primary_key)
        old = sa.select(*key).where(when < now - days * DAY_SECONDS)
        some = when.table.delete().where(sa.tuple_(*key).in_(old.limit(_ROWS_PER_STATEMENT)))
        while database.execute(some):
            pass
    # With the model, so that the primary key serves as the index.
    old_counts = list_counts.delete().where(list_counts.c.model_id.in_(sa.select(models.c.id)))
    database.execute(old_counts.where(list_counts.c.day < now // DAY_SECONDS - _COUNT_DAYS))
