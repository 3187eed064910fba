"""The shape of each label in each font that has its characters."""

from collections.abc import Sequence
from functools import cache

from PIL import Image, ImageDraw
from PIL.ImageFont import FreeTypeFont

from models.column_types.font import open_font
from models.errors import InputError, quote_all

_POINTS, _MARGIN = 64, 4
#: No font has this character, so each draws its sign for a missing one.
_ABSENT = "\U0010ffff"


def _drawn(font: FreeTypeFont, text: str) -> Image.Image | None:
    """White on black and cut to the ink, or None without any."""
    left, top, right, bottom = map(int, font.getbbox(text))
    if max(right - left, bottom - top) > 4 * _POINTS * len(text):
        return None
    image = Image.new("L", (right - left + 2 * _MARGIN, bottom - top + 2 * _MARGIN))
    ImageDraw.Draw(image).text((_MARGIN - left, _MARGIN - top), text, 255, font)
    return image.crop(box) if (box := image.getbbox()) else None


class Typeface:
    def __init__(self, cell: bytes, labels: Sequence[str]) -> None:
        font = open_font(cell, _POINTS)
        self.name, missing = " ".join(filter(None, font.getname())), _drawn(font, _ABSENT)

        @cache
        def has(letter: str) -> bool:
            return not letter.isprintable() or letter.isspace() or _drawn(font, letter) != missing

        try:
            shapes = {x: _drawn(font, x) for x in labels if all(map(has, x))}
        except OSError:
            shapes = {}
        self.shapes = {label: x for label, x in shapes.items() if x is not None}
        #: Labels keep their sizes among each other, which tells o from O.
        self.tallest = max((x.height for x in self.shapes.values()), default=1)


def typefaces_by_label(
    fonts: Sequence[bytes], labels: Sequence[str], warnings: list[str]
) -> dict[str, list[Typeface]]:
    faces = [Typeface(cell, labels) for cell in fonts]
    found = {label: [x for x in faces if label in x.shapes] for label in labels}
    if undrawn := [label for label, able in found.items() if not able]:
        detail = f"No font has the characters of {quote_all(undrawn)}. Add one that does."
        raise InputError("missing_glyphs", detail)
    if lacking := [x.name for x in faces if len(x.shapes) < len(labels)]:
        warnings.append(
            f"{len(lacking)} font(s) lack some characters, and draw only the other labels: "
            f"{quote_all(lacking)}."
        )
    return found
