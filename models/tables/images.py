"""The meaning of an image cell. An upload and a predict request both end up here.

A cell is stored as the bytes of an image file of bounded size. Where the values were not bytes, a
note in the file says what they were. Pillow is imported on first need.
"""

import base64
import io
import json
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from models.arrays import Array
from models.tables.deep_images import LARGEST_VALUE, USUAL_ENDS, Depth, Windows, is_deep, read_deep
from models.tables.files import LIMITS, PastLimitError, as_base64, file_bytes

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_SIDE = 256
#: What the base64 images of one request may hold together, which bounds its work.
PIXELS_PER_REQUEST = 2 * 10**9
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")
_LARGEST_KEPT_FILE = 2**16
#: Holds two pictures in colour, however badly they compress.
_LARGEST_NOTED_FILE = 2**19
_NOTE_KEY = "fitserve"
_DATA_URL = r"data:image/[\w.+-]+;base64,"
#: How the files of `_FORMATS` begin in base64.
_BASE64_START = re.compile(
    rf"(?:{_DATA_URL})?(?:iVBORw0KGg|/9j/|UklGR|R0lGOD|Qk[\w+/]{{6}}AAAA|SUkqA|TU0AK)[\w+/]{{24}}"
)


@dataclass(frozen=True)
class _DepthNote:
    depth: Depth
    #: The bytes of the picture by `_as_displayed` alone, where that is another.
    plain: bytes | None = None

    def written(self) -> str:
        plain = self.plain and as_base64(self.plain)
        return json.dumps({_NOTE_KEY: vars(self.depth), "plain": plain})

    @classmethod
    def of(cls, image: Image) -> _DepthNote | None:
        """A file can hold any comment, and one that is not a valid note is ignored."""
        if "comment" not in image.info or image.mode not in ("L", "RGB"):
            return None
        with suppress(ValueError, TypeError, LookupError, OverflowError, RecursionError):
            note = json.loads(image.info["comment"])
            fields, plain = note[_NOTE_KEY], note["plain"] and base64.b64decode(note["plain"])
            low, high, black, white = map(float, (*fields["span"], *fields["window"]))
            size = image.width * image.height * len(image.mode)
            is_valid = all(abs(x) <= LARGEST_VALUE for x in (low, high, black, white))
            if is_valid and fields["type"] in USUAL_ENDS and (plain is None or len(plain) == size):
                return cls(Depth(fields["type"], (low, high), (black, white)), plain)
        return None


def looks_like_image(text: str) -> bool:
    return _BASE64_START.match(text) is not None


class ImageReader:
    """Turns a file's bytes, or their base64, into a cell. A cell reads as itself."""

    def __init__(self, most_pixels_in_all: float = inf) -> None:
        self._pixels_left = most_pixels_in_all

    def __call__(self, value: object) -> bytes:
        from PIL import Image, UnidentifiedImageError

        data = file_bytes(value, "an image")
        try:
            image = _open(data)
            self._count(image.width * image.height)
            return _compact_deep(image, data) if is_deep(image) else _compact(image, data)
        except PastLimitError:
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
            raise PastLimitError(
                "too_many_pixels", "the images have too many pixels in all. Send fewer at once."
            )


def _too_many_pixels() -> ValueError:
    reason = f"the image is past the limit of {LIMITS.pixels:,} pixels. Shrink it."
    return PastLimitError("too_many_pixels", reason)


def _open(data: bytes) -> Image:
    from PIL import Image

    return Image.open(io.BytesIO(data), formats=_FORMATS)


def _compact(image: Image, data: bytes) -> bytes:
    shrinks, note = max(image.size) > LONGEST_SIDE, _DepthNote.of(image)
    if shrinks:
        # A JPEG can be decoded at a fraction of its size, which is many times faster.
        image.draft(None, (2 * LONGEST_SIDE, 2 * LONGEST_SIDE))
    image = _as_displayed(image)
    if not shrinks and len(data) <= (_LARGEST_NOTED_FILE if note else _LARGEST_KEPT_FILE):
        return data
    return _rewritten(image)


def _compact_deep(image: Image, data: bytes) -> bytes:
    """The picture with a note, from which every version gets the pixels that it expects."""
    picture, depth = read_deep(data, _FORMATS)
    picture, plain = _as_displayed(picture), _as_displayed(image)
    if picture.tobytes() == plain.tobytes():
        is_small = max(picture.size) <= LONGEST_SIDE and len(data) <= _LARGEST_KEPT_FILE
        return data if is_small else _rewritten(picture, _DepthNote(depth))
    # Shrunk beforehand, it is saved without loss, as a version may stretch its levels.
    return _rewritten(_shrunk(picture), _DepthNote(depth, _open(_rewritten(plain)).tobytes()))


def _shrunk(image: Image) -> Image:
    # Pillow's thumbnail of a very thin image has no pixels.
    if max(image.size) > LONGEST_SIDE * min(image.size):
        return image.resize((LONGEST_SIDE, 1) if image.width > image.height else (1, LONGEST_SIDE))
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return image


def _rewritten(image: Image, note: _DepthNote | None = None) -> bytes:
    from PIL.PngImagePlugin import PngInfo

    shrinks = max(image.size) > LONGEST_SIDE
    image = _shrunk(image)
    image.info.clear()
    # Past that size a JPEG would not read as itself.
    if shrinks and len(jpeg := _saved(image, "JPEG", quality=92)) <= _LARGEST_KEPT_FILE:
        return _saved(image, "JPEG", quality=92, comment=note.written()) if note else jpeg
    texts = PngInfo()
    if note:
        texts.add_text("comment", note.written(), zip=True)
    return _saved(image, "PNG", pnginfo=texts)


def _saved(image: Image, kind: str, **options: object) -> bytes:
    image.save(file := io.BytesIO(), kind, **options)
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


def depth_of(cell: bytes) -> Depth | None:
    """None for an image of bytes."""
    if is_deep(image := _open(cell)):
        return read_deep(cell, _FORMATS)[1]
    return note.depth if (note := _DepthNote.of(image)) else None


def open_cell(cell: bytes, windows: Windows | None = None) -> Image:
    """The picture, on the scale of the `windows` where one suits it."""
    if is_deep(image := _open(cell)):
        image, depth = read_deep(cell, _FORMATS)
    elif note := _DepthNote.of(image):
        depth = note.depth
    else:
        return _as_displayed(image)
    image, levels = _as_displayed(image), depth.levels_in(windows or {})
    return image.point(levels * len(image.mode)) if levels else image


def open_plainly(cell: bytes) -> Image:
    """For a version without windows: whole numbers by their high byte, and floats clipped."""
    from PIL import Image

    note = _DepthNote.of(image := _open(cell))
    if note and note.plain:
        return Image.frombytes(image.mode, image.size, note.plain)
    return _as_displayed(image)


def pixels(
    cell: bytes, size: int, color: bool, show: Callable[[bytes], Image] = open_cell
) -> Array:
    """The image stretched to a square, as bytes shaped (size, size, channels)."""
    image = show(cell).convert("RGB" if color else "L").resize((size, size))
    return np.asarray(image).reshape(size, size, -1)
