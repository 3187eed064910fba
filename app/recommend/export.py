"""A recommender's feedback as a table that it can be trained on, read page by page."""

import csv
import io
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from app.db.database import Database
from app.db.schema import feedback
from app.recommend.shapes import ExportedEvent, ExportQuery
from models.tables.cells import as_text
from models.tables.formulas import escape_formula
from models.tasks.recommend.ids import spellings

_CSV_PAGE = 5_000
_EPOCH = datetime(1970, 1, 1)
_later = feedback.alias("later")
_TAKEN_BACK = sa.exists().where(
    *(_later.c[name] == feedback.c[name] for name in ("model_id", "user", "item")),
    _later.c.number > feedback.c.number,
    # As the partial index spells it: a database does not match that against parameters.
    sa.text("later.kind IN ('undo', 'retract')"),
)
_COLUMNS = ("user", "item", "type", "value", "quantity", "basket", "event_id", "time", "created_at")


def read_page(
    database: Database, model_id: str, query: ExportQuery, after: int, limit: int
) -> tuple[list[dict[str, Any]], int | None]:
    """Rows as `ExportedEvent` has them, and the number after which more follow."""
    events = sa.select(feedback.c.number, *(feedback.c[x] for x in _COLUMNS))
    events = events.filter_by(model_id=model_id, kind="dismiss" if query.dismissed else "rating")
    number: sa.ColumnElement[int] = feedback.c.number
    if query.user is not None:
        events = events.where(feedback.c.user.in_(spellings(str(query.user))))
        # Or the database would read all of the model's events in order, and not the user's index.
        number = number + 0
    if query.since is not None:
        since = query.since if query.since.tzinfo else query.since.replace(tzinfo=UTC)
        events = events.where(feedback.c.created_at >= since)
    events = events.where(number > after, ~_TAKEN_BACK).order_by(number).limit(limit + 1)
    with database.read() as connection:
        database.allow_long(connection)
        found = connection.execute(events).all()
    rows = [
        dict(zip(ExportedEvent.model_fields, (*fields, _iso_time(time, stored)), strict=True))
        for _, *fields, time, stored in found[:limit]
    ]
    return rows, found[limit - 1].number if len(found) > limit else None


def _iso_time(seconds: float | None, stored: datetime) -> str:
    moment = stored.replace(tzinfo=None) if seconds is None else _EPOCH + timedelta(seconds=seconds)
    return f"{moment.isoformat()}Z"


def csv_parts(database: Database, model_id: str, query: ExportQuery) -> Iterator[bytes]:
    """No transaction stays open while the client reads."""
    after: int | None = query.position
    lines: list[list[str | None]] = [list(ExportedEvent.model_fields)]
    while after is not None:
        rows, after = read_page(database, model_id, query, after, _CSV_PAGE)
        lines += ([*map(_cell, row.values())] for row in rows)
        csv.writer(text := io.StringIO()).writerows(lines)
        yield text.getvalue().encode()
        lines.clear()


def _cell(value: str | float | None) -> str | None:
    return escape_formula(value) if isinstance(value, str) else as_text(value)
