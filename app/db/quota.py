"""The storage that a key has used, and its quota."""

import sqlalchemy as sa

from app.db.schema import blobs, keys
from app.errors import Forbidden


def used_bytes(connection: sa.Connection, key_id: str) -> int:
    return int(
        connection.scalar(sa.select(sa.func.sum(blobs.c.size)).filter_by(key_id=key_id)) or 0
    )


def check(connection: sa.Connection, key_id: str, more_bytes: int) -> None:
    """The key's row stays locked, so that writes side by side cannot pass the quota together."""
    limited = sa.select(keys.c.max_storage_bytes).filter_by(id=key_id)
    limited = limited.where(keys.c.max_storage_bytes.is_not(None))
    quota = connection.scalar(limited.with_for_update(key_share=True))
    if quota is not None and (used := used_bytes(connection, key_id)) + more_bytes > quota:
        raise Forbidden(
            "quota_exceeded",
            f"This key has stored {used:,} bytes, and {more_bytes:,} more would pass its quota "
            f"of {quota:,}. Delete some of its datasets, versions or scoring jobs.",
        )
