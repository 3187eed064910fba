"""The catalog of a recommender that has no version yet."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "launches",
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.Column("dataset_id", sa.Text()),
        sa.Column("item", sa.Text(), nullable=False),
        sa.Column("blob_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("model_id", name="pk_launches"),
        sa.ForeignKeyConstraint(
            ["model_id"], ["models.id"], name="fk_launches_model_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name="fk_launches_dataset_id"),
        sa.ForeignKeyConstraint(["blob_id"], ["blobs.id"], name="fk_launches_blob_id"),
    )
    op.create_index("ix_launches_dataset_id", "launches", ["dataset_id"])
    op.create_index("ix_launches_blob_id", "launches", ["blob_id"])
