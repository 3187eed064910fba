"""Keyset pagination, newest first."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from app.errors import Invalid
from models.shapes import Record, Strict


class Page[Item](Record):
    items: list[Item]
    next: str | None
    """The cursor of the next page, or null after the last."""


class Paging(Strict):
    limit: int = Field(100, ge=1, le=1_000)
    cursor: str | None = Field(None, pattern=r"^[0-9a-f]{1,40}$")

    def position(self) -> int:
        """The cursor of a list that is paged by number."""
        if not (cursor := self.cursor or "0").isdigit() or int(cursor) >= 2**31:
            raise Invalid("invalid_cursor", "The cursor is not one that this list gave out.")
        return int(cursor)


def fetch_page[Item](
    connection: sa.Connection,
    query: Any,
    key: sa.Column[Any],
    paging: Paging,
    build: Callable[[Any], Item],
) -> Page[Item]:
    if paging.cursor is not None:
        query = query.where(
            key < (paging.position() if key.type.python_type is int else paging.cursor)
        )
    rows = connection.execute(query.order_by(key.desc()).limit(paging.limit + 1)).all()
    shown = rows[: paging.limit]
    cursor = str(shown[-1]._mapping[key]) if len(rows) > len(shown) else None
    return Page(items=[build(row) for row in shown], next=cursor)
