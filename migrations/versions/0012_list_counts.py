"""Counts of the lists served, and the clicks and conversions that are credited to them."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def _columns(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _create(table: str, key: list[str], indexes: list[list[str]], *columns: Any) -> None:
    op.create_table(
        table,
        *_columns(sa.Text(), "model_id"),
        *columns,
        sa.ForeignKeyConstraint(
            ["model_id"], ["models.id"], name=f"fk_{table}_model_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("model_id", *key, name=f"pk_{table}"),
    )
    for index in indexes:
        op.create_index("_".join(["ix", table, *index]), table, index)


def upgrade() -> None:
    cell = ["version", "kind", "move", "bucket"]
    _create(
        "list_counts",
        ["day", *cell],
        [["model_id", "move"]],
        *_columns(sa.Integer(), "day", *cell),
        *_columns(sa.BigInteger(), "lists", "clicks", "conversions"),
    )
    _create(
        "list_clicks",
        ["page"],
        [["model_id", "user", "served_at"], ["served_at"]],
        *_columns(sa.BigInteger(), "page", "list", "served_at", "topic"),
        *_columns(sa.Integer(), *cell),
        *_columns(sa.Boolean(), "lacks_first_page"),
        sa.Column("user", sa.Text()),
    )
    _create(
        "list_conversions",
        ["user", "item", "list"],
        [["model_id", "list"], ["served_at"]],
        *_columns(sa.Text(), "user", "item"),
        *_columns(sa.BigInteger(), "list", "served_at"),
        *_columns(sa.Double(), "quantity"),
    )
