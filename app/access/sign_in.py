"""One-time links into the console, and the sessions that they give."""

import secrets
from datetime import timedelta

from app.access import keys
from app.access.keys import KeyRequest, NewKey, digest
from app.access.principal import Role
from app.db.database import Database, bump_revision
from app.db.schema import now, sign_in_codes
from app.errors import Conflict, Unauthorized
from models.shapes import Record

_LINK_LIFETIME = timedelta(minutes=15)
_SESSION_SECONDS = 12 * 3600


class Session(Record):
    """What the caller's key may do."""

    role: Role
    models: list[str] | None
    from_link: bool


def new_code(database: Database) -> str:
    code = secrets.token_urlsafe(18)
    with database.write() as connection:
        connection.execute(sign_in_codes.delete().where(sign_in_codes.c.expires_at < now()))
        row = {"digest": digest(code.encode()), "expires_at": now() + _LINK_LIFETIME}
        connection.execute(sign_in_codes.insert().values(row))
    return code


def redeem(database: Database, code: bytes) -> NewKey:
    valid = sign_in_codes.delete().where(sign_in_codes.c.expires_at > now())
    valid = valid.filter_by(digest=digest(code))
    if not database.execute(valid):
        raise Unauthorized("key_invalid", "The link is used or has expired. Sign in with a key.")
    request = KeyRequest(role="admin", name="console", ttl_seconds=_SESSION_SECONDS)
    return keys.create(database, request, creator_id=None)


def current(database: Database, key_id: str) -> Session:
    with database.read() as connection:
        key = keys.require_valid(connection, key_id)
    return Session(role=key.role, models=key.models, from_link=keys.is_session(key))


def sign_out(database: Database, key_id: str) -> None:
    with database.exclusive() as connection:
        if not keys.is_session(keys.require_valid(connection, key_id)):
            raise Conflict("not_a_session", "This key is not from a link. Revoke it to end it.")
        keys.mark_revoked(connection, key_id, now(), cancel_jobs=False)
        bump_revision(connection)
