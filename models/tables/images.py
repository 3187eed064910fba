"""The meaning of an image cell. An upload and a predict request both end up here.

A cell is stored as the bytes of an image file of bounded size. Pillow is imported on first need.
"""

import base64
import io
import re
import struct
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from models.arrays import Array

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_SIDE = 256
#: What the base64 images of one request may hold together, which bounds its work.
PIXELS_PER_REQUEST = 2 * 10**9
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")
_LARGEST_KEPT_FILE = 2**16
_DATA_URL = r"data:image/[\w.+-]+;base64,"
#: How the files of `_FORMATS` begin in base64.
_BASE64_START = re.compile(
    rf"(?:{_DATA_URL})?(?:iVBORw0KGg|/9j/|UklGR|R0lGOD|Qk[\w+/]{{6}}AAAA|SUkqA|TU0AK)[\w+/]{{24}}"
)


@dataclass
class Limits:
    pixels: int = 64_000_000


#: One for the process, as Pillow's own limit is. The service sets it at the start.
LIMITS = Limits()


class TooManyPixelsError(ValueError):
    pass


def looks_like_image(text: str) -> bool:
    return _BASE64_START.match(text) is not None


def as_base64(cell: bytes) -> str:
    return base64.b64encode(cell).decode()


class ImageReader:
    """Turns a file's bytes, or their base64, into a cell. A cell reads as itself."""

    def __init__(self, most_pixels_in_all: float = inf) -> None:
        self._pixels_left = most_pixels_in_all

    def __call__(self, value: object) -> bytes:
        from PIL import Image, UnidentifiedImageError

        data = _file_bytes(value)
        try:
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
            self._count(image.width * image.height)
            return _compact(image, data)
        except TooManyPixelsError:
            raise
        except Image.DecompressionBombError:
            raise _too_many_pixels() from None
        except UnidentifiedImageError:
            raise ValueError("this is not a PNG, JPEG, WebP, GIF, BMP or TIFF image.") from None
        # Pillow's readers report damage in all these ways.
        except OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, struct.error:
            raise ValueError("the image is damaged or cut short.") from None

    def _count(self, pixels: int) -> None:
        if pixels > LIMITS.pixels:
            raise _too_many_pixels()
        self._pixels_left -= pixels
        if self._pixels_left < 0:
            raise TooManyPixelsError("the images have too many pixels in all. Send fewer at once.")


def _too_many_pixels() -> ValueError:
    reason = f"the image is past the limit of {LIMITS.pixels:,} pixels. Shrink it."
    return TooManyPixelsError(reason)


def _file_bytes(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    if not isinstance(value, str) or not value.strip():
        raise ValueError("an image is needed. Send its file as a base64 string.")
    text = "".join(re.sub(rf"^\s*{_DATA_URL}", "", value, count=1).split())
    try:
        return base64.b64decode(text.replace("-", "+").replace("_", "/") + "=" * (-len(text) % 4))
    except ValueError:
        raise ValueError("this is not base64. Send the image's file as a base64 string.") from None


def _compact(image: Image, data: bytes) -> bytes:
    shrinks = max(image.size) > LONGEST_SIDE
    if shrinks:
        # A JPEG can be decoded at a fraction of its size, which is many times faster.
        image.draft(None, (2 * LONGEST_SIDE, 2 * LONGEST_SIDE))
    image, file = _as_displayed(image), io.BytesIO()
    if not shrinks and len(data) <= _LARGEST_KEPT_FILE:
        return data
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    image.info.clear()
    if shrinks:
        image.save(file, "JPEG", quality=92)
    # Past that size a JPEG would not read as itself.
    if not shrinks or file.tell() > _LARGEST_KEPT_FILE:
        image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _as_displayed(image: Image) -> Image:
    """As a viewer shows it: upright, on white, in 8 bits of grey or colour."""
    from PIL import Image, ImageOps

    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16 bits, and leaves nearly every pixel white.
        return Image.fromarray((np.asarray(image).clip(0, 65_535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("L" if image.mode in ("1", "L", "F") else "RGB")


def open_cell(cell: bytes) -> Image:
    from PIL import Image

    return _as_displayed(Image.open(io.BytesIO(cell), formats=_FORMATS))


def pixels(cell: bytes, size: int, color: bool) -> Array:
    """The image stretched to a square, as bytes shaped (size, size, channels)."""
    image = open_cell(cell).convert("RGB" if color else "L").resize((size, size))
    return np.asarray(image).reshape(size, size, -1)
