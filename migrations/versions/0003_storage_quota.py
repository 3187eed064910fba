"""A blob records its size and the key that stored it, and a key may have a storage quota."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

#: An imported version, or one whose job is deleted, counts against no key.
_OWNER = """
UPDATE blobs SET key_id = COALESCE(
    (SELECT key_id FROM datasets WHERE datasets.blob_id = blobs.id),
    (SELECT key_id FROM jobs WHERE jobs.blob_id = blobs.id),
    (SELECT jobs.key_id FROM versions JOIN jobs ON jobs.id = versions.job_id
     WHERE versions.blob_id = blobs.id)
)
"""


def upgrade() -> None:
    op.add_column("keys", sa.Column("max_storage_bytes", sa.BigInteger()))
    op.add_column("blobs", sa.Column("size", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("blobs", sa.Column("key_id", sa.Text()))
    op.create_index("ix_blobs_key_id", "blobs", ["key_id"])
    op.execute(_OWNER)
    blobs = sa.table("blobs", sa.column("id"), sa.column("part_sizes", sa.JSON), sa.column("size"))
    connection = op.get_bind()
    for row in connection.execute(sa.select(blobs.c.id, blobs.c.part_sizes)).all():
        update = blobs.update().where(blobs.c.id == row.id)
        connection.execute(update.values(size=sum(row.part_sizes)))
