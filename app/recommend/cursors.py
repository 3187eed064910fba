"""A list's `next` as text. It is not signed: any well-formed one gives a page of allowed items."""

import base64
import re
import struct

from app.errors import Invalid
from models.tasks.recommend.lists import Cursor
from models.tasks.recommend.pages import MOST_AHEAD, Place
from models.tasks.recommend.rules import WIDEST_WINDOW

#: The version, its live number, `events`, a place's first three fields, and the length of `ahead`.
#: The items of `ahead` and `recent` follow.
_HEAD = struct.Struct("<IqIdiIH")
_BASE64URL = re.compile(r"[A-Za-z0-9_-]+=*")
_MOST_POSITIONS = 2**31


def write_cursor(version: int, live_number: int, cursor: Cursor) -> str:
    score, item, position, ahead, recent = cursor.place
    data = _HEAD.pack(version, live_number, cursor.events, score, item, position, len(ahead))
    if ahead or recent:
        data += struct.pack(f"<{len(ahead) + len(recent)}I", *ahead, *recent)
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def read_cursor(text: str) -> tuple[int, int, Cursor]:
    try:
        if not _BASE64URL.fullmatch(text):
            raise ValueError
        data = base64.urlsafe_b64decode(text + "==")
        version, live_number, events, score, item, position, size = _HEAD.unpack_from(data)
        items = struct.unpack(f"<{(len(data) - _HEAD.size) // 4}I", data[_HEAD.size :])
        ahead, recent = items[:size], items[size:]
        if len(ahead) > MOST_AHEAD or len(recent) > WIDEST_WINDOW or position > _MOST_POSITIONS:
            raise ValueError
    except struct.error, ValueError:
        raise Invalid("invalid_cursor", "The cursor is not one that a list gave out.") from None
    return version, live_number, Cursor(events, Place(score, item, position, ahead, recent))
