"""Short-lived JSON Web Tokens that a backend mints for a browser."""

import time
from datetime import UTC, datetime
from functools import lru_cache
from math import inf

import jwt

from app.access.principal import Principal, Token
from app.errors import Unauthorized
from models.shapes import Record

#: How every JSON Web Token starts, and no key does.
PREFIX = b"eyJ"


class NewToken(Record):
    token: str
    expires_at: datetime


def mint(secret: str, key: Principal, model: str, token: Token) -> NewToken:
    """A token lasts no longer than its key."""
    end = min(token.expires_at, key.expires_at or inf)
    claims = {"key": key.key_id, "model": model, "model_id": token.model_id, "user": token.user}
    dated = claims | {"activity": token.activity, "exp": end, "rules": token.rules}
    expires_at = datetime.fromtimestamp(end, UTC)
    return NewToken(token=jwt.encode(dated, secret, "HS256"), expires_at=expires_at)


@lru_cache(maxsize=10_000)
def _decode(secret: str, encoded: bytes) -> Principal:
    claims = jwt.decode(encoded, secret, ["HS256"], {"verify_exp": False})
    fields = claims["model_id"], claims["user"], claims["activity"], claims["exp"]
    token = Token(*fields, claims.get("rules"))
    return Principal(claims["key"], "predict", frozenset([claims["model"]]), token)


def verify(secret: str, encoded: bytes) -> Principal:
    try:
        principal = _decode(secret, encoded)
    except jwt.InvalidTokenError:
        raise Unauthorized(
            "key_invalid", "This is neither a key nor a token of this service."
        ) from None
    if principal.token is None or principal.token.expires_at <= time.time():
        raise Unauthorized("token_expired", "The token has expired. Get a new one.")
    return principal
