"""API keys. The database holds only their SHA-256 digests."""

import os
import secrets
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field

from app.access.principal import Principal, Role
from app.db import quota
from app.db.database import Database, bump_revision, new_id
from app.db.paging import Page, Paging, fetch_page
from app.db.schema import ACTIVE, jobs, keys, now
from app.errors import Conflict, NotFound, StartupError, Unauthorized
from app.names import Name, Title
from app.settings import Settings
from models.shapes import Record, Strict

_NOT_REVOKED = keys.c.revoked_at.is_(None)
#: A key that can do everything, for ever. At least one must remain.
IS_FULL_ADMIN = (
    _NOT_REVOKED & (keys.c.role == "admin") & keys.c.models.is_(None) & keys.c.expires_at.is_(None)
)
_WITH_STORAGE = sa.select(keys, quota.used_bytes(keys.c.id).label("storage_bytes"))
_Quota = Annotated[int | None, Field(ge=0, lt=2**63)]


class KeyRequest(Strict):
    role: Role
    name: Title = "key"
    models: list[Name] | None = Field(None, min_length=1, max_length=1_000)
    """The only models that the key reaches. Default: all."""
    requests_per_minute: int | None = Field(None, ge=1, lt=2**31)
    """Counted in each API process. Default: no limit."""
    max_storage_bytes: _Quota = None
    """For the key's datasets, versions and scored files together. Default: no limit."""
    ttl_seconds: int | None = Field(None, ge=1, lt=2**31)
    """Default: until it is revoked. It ends no later than the key that creates it expires."""


class KeyChange(Strict):
    max_storage_bytes: _Quota
    """Null for no limit. What is stored already stays."""


class Key(Record):
    id: str
    name: str
    role: Role
    models: list[str] | None
    requests_per_minute: int | None
    max_storage_bytes: int | None
    storage_bytes: int
    """What counts against `max_storage_bytes` now."""
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class NewKey(Key):
    key: str
    """The secret. It is shown this once."""


def digest(secret: bytes) -> bytes:
    # Keys are long and random, so a slow hash would add nothing but latency.
    return sha256(secret).digest()


def _new_secret() -> str:
    return "fs_" + secrets.token_urlsafe(32)


def _insert(connection: sa.Connection, secret: str, **values: Any) -> sa.Row[Any]:
    insert = keys.insert().values(id=new_id(), digest=digest(secret.encode()), **values)
    bump_revision(connection)
    return connection.execute(insert.returning(keys)).one()


def _find(connection: sa.Connection, key_id: str) -> sa.Row[Any]:
    if (row := connection.execute(_WITH_STORAGE.where(keys.c.id == key_id)).first()) is None:
        raise NotFound("key_not_found", f"There is no key with the id '{key_id}'.")
    return row


def ended_by(moment: datetime | sa.BindParameter[datetime]) -> sa.ColumnElement[bool]:
    """The SQL condition that a key is revoked, or expired at that moment."""
    return ~_NOT_REVOKED | (keys.c.expires_at.is_not(None) & (keys.c.expires_at <= moment))


def how_ended(key: sa.Row[Any]) -> str | None:
    """A clause such as `expired at ...`, or None for a key that is valid."""
    if key.revoked_at is not None:
        return f"was revoked at {key.revoked_at:%Y-%m-%d %H:%M} UTC"
    if key.expires_at is not None and key.expires_at <= now():
        return f"expired at {key.expires_at:%Y-%m-%d %H:%M} UTC"
    return None


def require_valid(connection: sa.Connection, key_id: str) -> sa.Row[Any]:
    """Check a key in the database, as a process's cached keys may not show a revocation yet."""
    key = connection.execute(keys.select().filter_by(id=key_id)).one()
    if ended := how_ended(key):
        raise Unauthorized("key_invalid", f"The key {ended}.")
    return key


def is_session(key: sa.Row[Any]) -> bool:
    """Whether the key is from a sign-in link. Those are the only operator keys that expire."""
    return bool(key.from_settings and key.expires_at)


def owner_id(connection: sa.Connection, key: sa.Row[Any]) -> str:
    """The key that owns a schedule: this one, or for a session the operator's admin key."""
    admin_key = sa.select(keys.c.id).where(IS_FULL_ADMIN, keys.c.from_settings)
    return str((is_session(key) and connection.scalar(admin_key)) or key.id)


def create(database: Database, request: KeyRequest, creator_id: str | None) -> NewKey:
    """Without a creator it is the operator's own key, as the one from the settings is."""
    secret, values = _new_secret(), request.model_dump(exclude={"ttl_seconds"})
    ends = [now() + timedelta(seconds=request.ttl_seconds)] if request.ttl_seconds else []
    with database.exclusive() as connection:
        if creator_id is not None:
            creator = require_valid(connection, creator_id)
            if creator.expires_at is not None and not is_session(creator):
                ends.append(creator.expires_at)
        values |= {"expires_at": min(ends, default=None), "from_settings": creator_id is None}
        return NewKey(key=secret, storage_bytes=0, **_insert(connection, secret, **values)._mapping)


def page(database: Database, paging: Paging) -> Page[Key]:
    with database.read() as connection:
        return fetch_page(connection, _WITH_STORAGE, keys.c.id, paging, lambda x: Key(**x._mapping))


def update(database: Database, key_id: str, change: KeyChange) -> Key:
    with database.write() as connection:
        connection.execute(keys.update().filter_by(id=key_id).values(change.model_dump()))
        return Key(**_find(connection, key_id)._mapping)


def revoke(database: Database, key_id: str) -> None:
    """Also cancels the key's unfinished jobs."""
    with database.exclusive() as connection:
        _find(connection, key_id)
        if connection.scalars(sa.select(keys.c.id).where(IS_FULL_ADMIN)).all() == [key_id]:
            raise Conflict("last_admin_key", "This is the last admin key. Create another first.")
        mark_revoked(connection, key_id, now())
        bump_revision(connection)


def mark_revoked(
    connection: sa.Connection, key_id: str, moment: datetime, cancel_jobs: bool = True
) -> int:
    """Returns 0 if the key was revoked before, else 1."""
    if cancel_jobs:
        unfinished = jobs.update().where(jobs.c.key_id == key_id, jobs.c.state.in_(ACTIVE))
        connection.execute(unfinished.values(state="cancelled", finished_at=now()))
    this = keys.update().where(keys.c.id == key_id, _NOT_REVOKED)
    return connection.execute(this.values(revoked_at=moment)).rowcount


def replaced_ids() -> sa.Select[str]:
    """The operator's keys that a new FITSERVE_ADMIN_KEY ended. Their jobs finish."""
    later = keys.alias()
    replacements = sa.select(later.c.created_at).where(later.c.from_settings)
    return sa.select(keys.c.id).where(keys.c.from_settings, keys.c.revoked_at.in_(replacements))


def principal_of(key: sa.Row[Any]) -> Principal:
    models, end = (
        key.models and frozenset(key.models),
        key.expires_at and key.expires_at.timestamp(),
    )
    return Principal(key.id, key.role, models, None, key.requests_per_minute, end)


def principals(connection: sa.Connection) -> dict[bytes, Principal]:
    return {
        x.digest: principal_of(x) for x in connection.execute(keys.select().where(_NOT_REVOKED))
    }


def ensure_admin_key(database: Database, settings: Settings) -> None:
    """A new FITSERVE_ADMIN_KEY replaces the operator's keys. A revoked one stays revoked."""
    with database.exclusive() as connection:
        if settings.admin_key is not None:
            secret = settings.admin_key.get_secret_value().strip()
        elif connection.scalar(sa.select(keys.c.id).limit(1)) is not None:
            return
        elif not database.is_sqlite:
            raise StartupError(
                "Set FITSERVE_ADMIN_KEY, 24 characters or more, for the first start on Postgres."
            )
        else:
            secret = _new_secret()
            _write_key_file(settings, secret)
        if connection.scalar(sa.select(keys.c.id).where(keys.c.digest == digest(secret.encode()))):
            return
        replaced = keys.update().where(keys.c.from_settings, _NOT_REVOKED)
        # `replaced_ids` tells a replacement from a revocation by this shared timestamp.
        connection.execute(replaced.values(revoked_at=(moment := now())))
        _insert(
            connection, secret, name="admin", role="admin", from_settings=True, created_at=moment
        )


def _write_key_file(settings: Settings, secret: str) -> None:
    path = settings.admin_key_file
    path.unlink(missing_ok=True)
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(secret + "\n")
        file.flush()
        os.fsync(file.fileno())
