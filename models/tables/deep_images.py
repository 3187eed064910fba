"""Windowing of high-bit-depth images: which values are black and white, in one image or many.

Such a file does not say how to show it. Each is shown so that its picture can be seen, and a
`Depth` keeps what its levels stand for, so that a version can put all its images on one scale.
"""

import io
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from models.arrays import Array

if TYPE_CHECKING:
    from PIL.Image import Image

#: The values that are black and white.
type Window = Sequence[float]
#: By the type of the values.
type Windows = Mapping[str, Window]

#: Where the usual ranges end, which all start at 0.
_WHOLE_ENDS = (2**8, 2**10, 2**12, 2**14, 2**16)
USUAL_ENDS = {"short": _WHOLE_ENDS, "long": _WHOLE_ENDS, "float": (1, 2**8)}
#: With fewer of the 256 levels in a usual range, values are stretched instead.
_FEWEST_LEVELS = 32
#: Larger values mark a pixel without data, as NaN does.
LARGEST_VALUE = 1e30
#: Values so many times smaller would get a level or two, and so must be in other units.
_OTHER_UNITS = 200
_BITS_PER_SAMPLE, _SAMPLE_FORMAT, _SIGNED = 258, 339, 2
_DEEP_COLOR = re.compile(r"(RGB[AX]?;16)([BLN])")
_VALUES_IN_A_BLOCK = 2**20


@dataclass(frozen=True)
class Depth:
    #: `short` for whole numbers of up to 16 bits, `long` for wider ones, or `float`.
    type: str
    #: The lowest and the highest value, ignoring outliers.
    span: Window
    #: The one in which the picture is shown.
    window: Window

    def levels_in(self, windows: Windows) -> list[int] | None:
        """What each of the picture's levels becomes, or None where no window suits its units."""
        (black, white), size = self.window, _size(self.span)
        low, high = self.span
        fills_usual_range = black == 0 and white in USUAL_ENDS[self.type] and low < high
        for name in sorted(windows, key=lambda name: name != self.type):
            # Whether a small value is dark or in other units shows only in its type and range.
            may_differ = fills_usual_range and self.type != "short"
            least = 1 / 12 if name != self.type else may_differ / _OTHER_UNITS
            if least * _size(windows[name]) <= size <= 8 * _size(windows[name]):
                values = black + (np.arange(256) + 0.5) / 256 * (white - black)
                levels: list[int] = _levels(values.clip(low, high), windows[name]).tolist()
                return levels
        return None


def shared_windows(depths: Iterable[Depth]) -> dict[str, Window]:
    """One for all the images of each type, which keeps a dark one darker than a bright one."""
    spans: dict[str, list[Window]] = {}
    for depth in depths:
        spans.setdefault(depth.type, []).append(depth.span)
    windows = {}
    for name, each in spans.items():
        sizes = list(filter(None, map(_size, each))) or [0.0]
        if name == "short" or np.quantile(sizes, 0.1) * _OTHER_UNITS >= max(sizes):
            windows[name] = _window(name, (min(x[0] for x in each), max(x[1] for x in each)))
    return windows


def is_deep(image: Image) -> bool:
    """For an image that is not loaded yet."""
    if image.mode == "L":
        return _is_signed(image)
    return image.mode.startswith(("I", "F")) or _has_deep_color(image)


def read_deep(data: bytes, formats: Sequence[str]) -> tuple[Image, Depth]:
    """The upright picture in 8 bits, for a file whose image `is_deep`."""
    from PIL import Image

    image, again = (Image.open(io.BytesIO(data), formats=list(formats)) for _ in range(2))
    bits, signed = _tag(image, _BITS_PER_SAMPLE) or 16, _is_signed(image)
    name = "float" if image.mode == "F" else "short" if bits <= 16 else "long"
    alpha = None
    if _has_deep_color(image):
        high = _upright(image)
        values = high[..., :3].astype(np.uint16) << 8 | _low_bytes(again)[..., :3]
        alpha = Image.fromarray(high[..., 3]) if image.mode == "RGBA" else None
    else:
        # Pillow takes every 8-bit value as unsigned, and every 32-bit one as signed.
        values = _upright(image)
        if image.mode == "L" or (name == "long" and not signed):
            values = values.view(np.int8 if signed else np.uint32)
    span = _span(values)
    depth = Depth(name, span, _window(name, span))
    blocks = np.array_split(values, values.size // _VALUES_IN_A_BLOCK + 1)
    picture = Image.fromarray(np.concatenate([_levels(x, depth.window) for x in blocks]))
    if alpha is not None:
        picture.putalpha(alpha)
    return picture, depth


def _tag(image: Image, number: int) -> Any:
    return getattr(image, "tag_v2", {}).get(number, [None])[0]


def _is_signed(image: Image) -> bool:
    return bool(_tag(image, _SAMPLE_FORMAT) == _SIGNED)


def _upright(image: Image) -> Array:
    from PIL import ImageOps

    ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image)


def _raw_mode(tile: Any) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)


def _has_deep_color(image: Any) -> bool:
    return bool(image.tile) and all(_DEEP_COLOR.fullmatch(_raw_mode(x)) for x in image.tile)


def _low_bytes(image: Any) -> Array:
    """Of 16-bit colour Pillow keeps the high bytes, so in the other byte order the low ones."""

    def swapped(tile: Any) -> Any:
        mode = _raw_mode(tile)
        little = mode[-1] == "L" or (mode[-1] == "N" and sys.byteorder == "little")
        mode = mode[:-1] + ("B" if little else "L")
        return tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)

    image.tile = list(map(swapped, image.tile))
    return _upright(image)


def _size(window: Window) -> float:
    return max(map(abs, window))


def _span(values: Array) -> Window:
    known = values[np.abs(values) < LARGEST_VALUE]
    if not len(known):
        return 0.0, 0.0
    # A negative value far under all others, such as -9999, marks pixels without data too.
    if (lowest := float(known.min())) < 0 and len(others := known[known > lowest]):
        low, high = float(others.min()), float(others.max())
        known = others if 0 < 2 * (high - low) < low - lowest else known
    # A few dead or hot pixels must not take the others' levels, and still stand out.
    outliers = min(len(known) // 1_000 + 1, (len(known) - 1) // 2)
    known.partition(places := [0, outliers, len(known) - 1 - outliers, len(known) - 1])
    lowest, low, high, highest = map(float, known[places])
    reach = 2 * (high - low) or np.inf
    return max(lowest, low - reach), min(highest, high + reach)


def _window(name: str, span: Window) -> Window:
    """The narrowest usual range that holds the values, if it shows them well, or else their own."""
    low, high = span
    fits = (x for x in USUAL_ENDS[name] if high < x or (name == "float" and high == x))
    end = next(fits, None)
    if end and low >= 0 and (low == high or (high - low) / end * 256 >= _FEWEST_LEVELS):
        return 0.0, float(end)
    return span


def _levels(values: Array, window: Window) -> Array:
    black, white = window
    with np.errstate(all="ignore"):
        levels = (values.astype(float) - black) * (256 / ((white - black) or 1))
    return np.asarray(np.fmin(np.fmax(levels, 0), 255), np.uint8)
