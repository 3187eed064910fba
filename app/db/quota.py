"""The storage that a key has used, and its quota."""

import sqlalchemy as sa

from app.db.schema import blobs, keys, log_blocks, logs
from app.errors import Forbidden


def _total(table: sa.Table) -> sa.Select[int]:
    return sa.select(sa.cast(sa.func.coalesce(sa.func.sum(table.c.size), 0), sa.BigInteger))


def used_bytes(key_id: str | sa.ColumnElement[str]) -> sa.ColumnElement[int]:
    """A prediction log counts against the key that turned it on."""
    stored = _total(blobs).where(blobs.c.key_id == key_id)
    logged = _total(log_blocks).join_from(log_blocks, logs).where(logs.c.key_id == key_id)
    return stored.scalar_subquery() + logged.scalar_subquery()


def check(connection: sa.Connection, key_id: str, more_bytes: int | None = None) -> None:
    """Refuse `more_bytes` past the quota, or where they are not known yet, a key without room.

    The key's row stays locked, so that writes side by side cannot pass the quota together.
    """
    limited = sa.select(keys.c.max_storage_bytes).filter_by(id=key_id)
    limited = limited.where(keys.c.max_storage_bytes.is_not(None))
    if (quota := connection.scalar(limited.with_for_update(key_share=True))) is None:
        return
    used = connection.execute(sa.select(used_bytes(key_id))).scalar_one()
    if used + (more_bytes or 1) > quota:
        wanted = f", with no room for {more_bytes:,} more" if more_bytes else ""
        raise Forbidden(
            "quota_exceeded",
            f"This key has stored {used:,} bytes of its quota of {quota:,}{wanted}. An admin can "
            "delete some of its datasets, versions or scoring jobs, or raise `max_storage_bytes`.",
        )
