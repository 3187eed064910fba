"""Fonts, as the bytes of their files. Synthetic images are drawn in them."""

import io
import re
from typing import TYPE_CHECKING

from models.column_types.base import ColumnType
from models.tables.files import as_base64, file_bytes, first_bytes

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont

FONT_START = rb"(?:\0\x01\0\0|OTTO|true|ttcf)\0|wOF[F2](?:\0\x01\0\0|OTTO|true)"


def open_font(cell: bytes, size: int) -> FreeTypeFont:
    from PIL.ImageFont import FreeTypeFont

    return FreeTypeFont(io.BytesIO(cell), size)


def _read(value: object, _: object) -> bytes:
    if not re.match(FONT_START, data := file_bytes(value, "a font")):
        raise ValueError("this is not a TrueType, OpenType or WOFF font.")
    try:
        open_font(data, 64).getmask("0a")
    except OSError:
        raise ValueError("the font is damaged, or has no outlines.") from None
    return data


TYPE = ColumnType(
    bytes,
    read=_read,
    encoder=None,
    recognizes=lambda values: bool(re.match(FONT_START, first_bytes(next(iter(values))))),
    to_json=as_base64,
)
