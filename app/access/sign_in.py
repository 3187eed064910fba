"""One-time links into the console, for whoever sits at the service's terminal."""

import secrets
from datetime import timedelta

from app.access import keys
from app.access.keys import KeyRequest, NewKey, digest
from app.db.database import Database
from app.db.schema import now, sign_in_codes
from app.errors import Unauthorized

_LINK_LASTS = timedelta(minutes=15)
_SESSION_SECONDS = 12 * 3600


def new_code(database: Database) -> str:
    code = secrets.token_urlsafe(18)
    with database.write() as connection:
        connection.execute(sign_in_codes.delete().where(sign_in_codes.c.expires_at < now()))
        row = {"digest": digest(code.encode()), "expires_at": now() + _LINK_LASTS}
        connection.execute(sign_in_codes.insert().values(row))
    return code


def redeem(database: Database, code: bytes) -> NewKey:
    valid = sign_in_codes.delete().where(sign_in_codes.c.expires_at > now())
    valid = valid.filter_by(digest=digest(code))
    if not database.execute(valid):
        raise Unauthorized("key_invalid", "The link is used or has expired. Sign in with a key.")
    request = KeyRequest(role="admin", name="console", ttl_seconds=_SESSION_SECONDS)
    return keys.create(database, request, creator_id=None)
