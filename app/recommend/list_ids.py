"""The id of a list: a signed record of how it was served, which any process can check."""

import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from hashlib import blake2b
from hmac import compare_digest
from typing import NamedTuple
from zlib import crc32

from models.tasks.recommend.ids import plain_id

VALID_DAYS, DAY_SECONDS = 30, 86_400
#: An id has two bytes for each item of its page. A longer page's has none, and takes any item.
_MOST_ITEMS = 50
_FIELDS = struct.Struct("<qIIBIBI??")
_SIGNATURE_BYTES = 10


class ServedPage(NamedTuple):
    #: Random.
    page: int
    #: In seconds since 1970.
    served_at: int
    version: int
    #: A position in `KINDS`.
    kind: int
    #: The move of an alias whose canary's split chose the version, or 0.
    move: int
    #: From a hash of the routing key or the user.
    bucket: int
    #: A hash of what was asked for, which all pages of a list share.
    topic: int
    is_first: bool
    has_user: bool


class Credit(NamedTuple):
    """A click on a page, which may be a conversion too."""

    page: ServedPage
    #: The quantity of a conversion, and otherwise 0.
    bought: float


class Uncredited(Exception):
    """Its message says why, as the end of a sentence about the id."""


def _item_hash(item: str) -> int:
    return crc32(item.encode()) & 0xFFFF


class ListIds:
    def __init__(self, secret: str) -> None:
        self._keyed = blake2b(key=secret.encode(), person=b"list", digest_size=_SIGNATURE_BYTES)

    def _sign(self, model_id: str, user: str | None, content: bytes) -> bytes:
        signature = self._keyed.copy()
        signature.update(f"{model_id}\0{plain_id(user) if user else ''}\0".encode() + content)
        return signature.digest()

    def write(self, model_id: str, user: str | None, page: ServedPage, items: Sequence[str]) -> str:
        # An empty page has one hash that no item is likely to have.
        hashes = [*map(_item_hash, items or [""])] if len(items) <= _MOST_ITEMS else []
        content = _FIELDS.pack(*page) + struct.pack(f"<{len(hashes)}H", *hashes)
        return urlsafe_b64encode(self._sign(model_id, user, content) + content).decode().rstrip("=")

    def read(self, text: str, model_id: str, user: str, item: str, now: float) -> ServedPage:
        """The page on which `user` was shown `item`."""
        try:
            signed = urlsafe_b64decode(text + "==")
            signature, content = signed[:_SIGNATURE_BYTES], signed[_SIGNATURE_BYTES:]
            page = ServedPage(*_FIELDS.unpack_from(content))
        except ValueError, struct.error:
            raise Uncredited("is not the `list` of an answer") from None
        expected = self._sign(model_id, user if page.has_user else None, content)
        if not compare_digest(signature, expected):
            raise Uncredited("is not one that this model gave to that user")
        if now - page.served_at > VALID_DAYS * DAY_SECONDS:
            raise Uncredited(f"is over {VALID_DAYS} days old")
        hashes = content[_FIELDS.size :]
        if hashes and (_item_hash(item),) not in struct.iter_unpack("<H", hashes):
            raise Uncredited("is that of a page without this item")
        return page
