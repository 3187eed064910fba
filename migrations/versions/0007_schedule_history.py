"""What a schedule keeps between its runs, and datasets that leave out some of their chain's rows.

A stored schedule gets the defaults. Its first run gathers the history from the uploads.
"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_KEPT = "model_id, cron, dataset, key_id, next_at, last_job, last_skipped"


def _flag(name: str, default: sa.ColumnElement[bool]) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=default)


def upgrade() -> None:
    op.add_column("segments", _flag("has_mask", sa.false()))
    op.add_column("jobs", sa.Column("schedule_run", sa.JSON()))
    # SQLite cannot make a column nullable in place.
    op.execute(f"CREATE TABLE earlier_schedules AS SELECT {_KEPT} FROM schedules")
    op.drop_table("schedules")
    op.create_table(
        "schedules",
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.Column("cron", sa.Text()),
        sa.Column("dataset", sa.Text()),
        _flag("keep_history", sa.true()),
        sa.Column("window_days", sa.Double()),
        _flag("outcomes", sa.false()),
        _flag("on_decay", sa.false()),
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("next_at", sa.DateTime()),
        sa.Column("last_job", sa.Text()),
        _flag("is_running", sa.false()),
        sa.Column("last_run", sa.JSON()),
        sa.Column("last_skipped", sa.Text()),
        sa.Column("progress", sa.JSON(), nullable=False, server_default="{}"),
        sa.Column("history", sa.Text()),
        sa.Column("arrivals", sa.JSON()),
        sa.Column("since", sa.Text()),
        sa.PrimaryKeyConstraint("model_id", name="pk_schedules"),
        sa.ForeignKeyConstraint(["key_id"], ["keys.id"], name="fk_schedules_key_id"),
        sa.ForeignKeyConstraint(
            ["model_id"], ["models.id"], name="fk_schedules_model_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_schedules_key_id", "schedules", ["key_id"])
    op.execute(f"INSERT INTO schedules ({_KEPT}) SELECT {_KEPT} FROM earlier_schedules")
    op.drop_table("earlier_schedules")
    op.create_table(
        "schedule_uploads",
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("table", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        *(
            sa.Column(x, sa.BigInteger(), nullable=False)
            for x in ("rows", "added", "replaced", "removed")
        ),
        sa.Column("cause", sa.Text()),
        sa.Column("detail", sa.Text()),
        sa.Column("digests", sa.LargeBinary()),
        sa.Column("columns", sa.JSON()),
        sa.Column("log_key", sa.Text()),
        sa.PrimaryKeyConstraint("model_id", "id", name="pk_schedule_uploads"),
        sa.ForeignKeyConstraint(
            ["model_id"],
            ["schedules.model_id"],
            name="fk_schedule_uploads_model_id",
            ondelete="CASCADE",
        ),
    )
