"""Feedback gains the fields of an event, and the digests by which a repeat is known.

Earlier rows are ratings and plain choices, for which all of these are null.
"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for name, kind in (
        ("type", sa.Text()),
        ("quantity", sa.Double()),
        ("basket", sa.Text()),
        ("time", sa.Double()),
        ("event_id", sa.Text()),
        ("id_digest", sa.LargeBinary()),
        ("content_digest", sa.LargeBinary()),
    ):
        op.add_column("feedback", sa.Column(name, kind))
    for columns, condition in (
        (["id_digest"], "id_digest IS NOT NULL"),
        (["content_digest"], "content_digest IS NOT NULL"),
        (["model_id", "user", "item", "number"], "kind IN ('undo', 'retract')"),
    ):
        name, where = f"ix_feedback_{'_'.join(columns)}", sa.text(condition)
        op.create_index(name, "feedback", columns, sqlite_where=where, postgresql_where=where)
    op.create_table(
        "feedback_requests",
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.Column("key_digest", sa.LargeBinary(), nullable=False),
        sa.Column("body_digest", sa.LargeBinary(), nullable=False),
        sa.Column("sent_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["model_id"], ["models.id"], name="fk_feedback_requests_model_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("model_id", "key_digest", name="pk_feedback_requests"),
    )
    op.create_index("ix_feedback_requests_sent_at", "feedback_requests", ["sent_at"])
