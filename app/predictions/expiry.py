"""Delete the blocks that are older than their log keeps rows for."""

import time

import sqlalchemy as sa

from app.db.database import Database
from app.db.schema import log_blocks, logs
from app.predictions.state import DAY, count_change

_BLOCKS_PER_DELETE = 16


def expire(database: Database) -> None:
    """A few blocks at a time, so that other writers pass."""
    blocks, now = log_blocks.c, time.time_ns()
    # Those of a log that has had no turn since.
    is_left_over = (blocks.kind == "recent") & (blocks.last_at < now - DAY // 24)
    for model_id, days in database.query(sa.select(logs.c.model_id, logs.c.days)).all():
        query = sa.select(blocks.id, blocks.kind).filter_by(model_id=model_id)
        query = query.where((blocks.last_at < now - days * DAY) | is_left_over)
        while old := dict(database.query(query.limit(_BLOCKS_PER_DELETE)).all()):
            with database.write() as connection:
                connection.execute(count_change(model_id, "labelled" in old.values()))
                connection.execute(log_blocks.delete().where(blocks.id.in_(old)))
