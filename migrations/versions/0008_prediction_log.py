"""The prediction log, and shadow versions."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _part_of(table: str, whole: str) -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_model_id"
    return sa.ForeignKeyConstraint(["model_id"], [whole], name=name, ondelete="CASCADE")


def upgrade() -> None:
    op.add_column("aliases", sa.Column("shadow", sa.Integer()))
    op.add_column("alias_moves", sa.Column("shadow", sa.JSON()))
    op.create_table(
        "logs",
        *_required(sa.Text(), "model_id", "key_id"),
        *_required(sa.Boolean(), "is_on"),
        sa.Column("key", sa.Text()),
        *_required(sa.Integer(), "days"),
        *_required(sa.BigInteger(), "dropped", "revision", "outcomes_revision", "judged_on"),
        sa.Column("shadow_fault", sa.JSON()),
        _part_of("logs", "models.id"),
        sa.ForeignKeyConstraint(["key_id"], ["keys.id"], name="fk_logs_key_id"),
        sa.PrimaryKeyConstraint("model_id", name="pk_logs"),
    )
    op.create_index("ix_logs_key_id", "logs", ["key_id"])
    op.create_table(
        "log_versions",
        *_required(sa.Text(), "model_id", "task"),
        *_required(sa.Integer(), "version"),
        sa.Column("target", sa.JSON()),
        *_required(sa.JSON(), "head", "promised"),
        _part_of("log_versions", "logs.model_id"),
        sa.PrimaryKeyConstraint("model_id", "version", name="pk_log_versions"),
    )
    # The content comes last, so that SQLite reads the other columns without it.
    op.create_table(
        "log_blocks",
        *_required(sa.Text(), "id", "model_id", "kind"),
        *_required(sa.Boolean(), "is_shadow", "is_new"),
        *_required(sa.Integer(), "version", "day", "rows"),
        sa.Column("tier", sa.Integer()),
        sa.Column("shadow", sa.Integer()),
        *_required(sa.BigInteger(), "first_at", "last_at", "size", "unpacked_size"),
        *_required(sa.JSON(), "fields"),
        *_required(sa.LargeBinary(), "hashes", "data"),
        _part_of("log_blocks", "logs.model_id"),
        sa.PrimaryKeyConstraint("id", name="pk_log_blocks"),
    )
    for column in ("model_id", "is_new", "shadow"):
        op.create_index(f"ix_log_blocks_{column}", "log_blocks", [column])
    if op.get_bind().dialect.name == "postgresql":
        # Neither can be compressed further.
        for column in ("hashes", "data"):
            op.execute(f"ALTER TABLE log_blocks ALTER {column} SET STORAGE EXTERNAL")
