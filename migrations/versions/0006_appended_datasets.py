"""A dataset's rows become a chain of segments, which appended datasets share."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "segments",
        sa.Column("blob_id", sa.Text(), nullable=False),
        sa.Column("previous", sa.Text()),
        sa.Column("part_rows", sa.JSON(), nullable=False),
        sa.Column("has_summary", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("blob_id", name="pk_segments"),
        sa.ForeignKeyConstraint(["blob_id"], ["blobs.id"], name="fk_segments_blob_id"),
    )
    op.create_index("ix_segments_previous", "segments", ["previous"])
    op.execute(
        "INSERT INTO segments (blob_id, part_rows, has_summary, created_at) "
        "SELECT blob_id, part_rows, false, created_at FROM datasets"
    )
    op.drop_column("datasets", "part_rows")
    op.add_column("datasets", sa.Column("appended_to", sa.Text()))
