"""Pretrained networks, and the versions that use them."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "networks",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("blob_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["blob_id"], ["blobs.id"], name="fk_networks_blob_id"),
        sa.PrimaryKeyConstraint("id", name="pk_networks"),
    )
    op.create_index("ix_networks_blob_id", "networks", ["blob_id"])
    op.create_table(
        "network_names",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("network_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["network_id"], ["networks.id"], name="fk_network_names_network_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("name", name="pk_network_names"),
    )
    op.create_table(
        "version_networks",
        sa.Column("version_id", sa.Text(), nullable=False),
        sa.Column("network_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["version_id"],
            ["versions.id"],
            name="fk_version_networks_version_id",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["network_id"], ["networks.id"], name="fk_version_networks_network_id"
        ),
        sa.PrimaryKeyConstraint("version_id", "network_id", name="pk_version_networks"),
    )
    op.create_index("ix_version_networks_network_id", "version_networks", ["network_id"])
