"""API keys. The database holds only their SHA-256 digests."""

import os
import secrets
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from app.access.principal import Principal, Role
from app.db.database import Database, announce, new_id
from app.db.paging import Page, Paging, fetch_page
from app.db.schema import keys, now
from app.errors import Conflict, NotFound, StartupError
from app.names import Name, Title
from app.settings import Settings
from models.shapes import Record, Strict

_ACTIVE = keys.c.revoked_at.is_(None)
_FULL_ADMIN = (
    _ACTIVE & (keys.c.role == "admin") & keys.c.models.is_(None) & keys.c.expires_at.is_(None)
)


class KeyRequest(Strict):
    role: Role
    name: Title = "key"
    models: list[Name] | None = Field(None, min_length=1, max_length=1_000)
    """The only models that the key reaches. Default: all."""
    requests_per_minute: int | None = Field(None, ge=1, lt=2**31)
    """Counted in each API process. Default: no limit."""
    ttl_seconds: int | None = Field(None, ge=1, lt=2**31)
    """Default: until it is revoked."""


class Key(Record):
    id: str
    name: str
    role: Role
    models: list[str] | None
    requests_per_minute: int | None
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
    announce(connection)
    return connection.execute(insert.returning(keys)).one()


def create(database: Database, request: KeyRequest) -> NewKey:
    secret, values = _new_secret(), request.model_dump(exclude={"ttl_seconds"})
    if request.ttl_seconds is not None:
        values["expires_at"] = now() + timedelta(seconds=request.ttl_seconds)
    with database.exclusive() as connection:
        return NewKey(key=secret, **_insert(connection, secret, **values)._mapping)


def page(database: Database, paging: Paging) -> Page[Key]:
    with database.read() as connection:
        return fetch_page(connection, keys.select(), keys.c.id, paging, lambda x: Key(**x._mapping))


def revoke(database: Database, key_id: str) -> None:
    with database.exclusive() as connection:
        if connection.scalar(sa.select(keys.c.id).where(keys.c.id == key_id)) is None:
            raise NotFound("key_not_found", f"There is no key with the id '{key_id}'.")
        if connection.scalars(sa.select(keys.c.id).where(_FULL_ADMIN)).all() == [key_id]:
            raise Conflict("last_admin_key", "This is the last admin key. Create another first.")
        active = keys.update().where(keys.c.id == key_id, _ACTIVE)
        connection.execute(active.values(revoked_at=now()))
        announce(connection)


def principals(connection: sa.Connection) -> dict[bytes, Principal]:
    return {
        row.digest: Principal(
            row.id,
            row.role,
            row.models and frozenset(row.models),
            None,
            row.requests_per_minute,
            row.expires_at and row.expires_at.timestamp(),
        )
        for row in connection.execute(keys.select().where(_ACTIVE))
    }


def ensure_admin_key(database: Database, settings: Settings) -> None:
    """A new FITSERVE_ADMIN_KEY replaces the one before it. A revoked one stays revoked."""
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
        replaced = keys.update().where(keys.c.from_settings, _ACTIVE)
        connection.execute(replaced.values(revoked_at=now()))
        _insert(connection, secret, name="admin", role="admin", from_settings=True)


def _write_key_file(settings: Settings, secret: str) -> None:
    path = settings.admin_key_file
    path.unlink(missing_ok=True)
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(secret + "\n")
        file.flush()
        os.fsync(file.fileno())
