"""What an augmentation makes of a few cells, as files that a browser can show or play."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from models.arrays import Array
from models.augment.images import augmented
from models.augment.params import Augment
from models.augment.sounds import SoundAugmenter
from models.tables.images import open_cell, pixels
from models.tables.sounds import as_cell, describe_sound, samples_of

_MOST_SECONDS = 10


def as_png(image: Array, **options: object) -> bytes:
    """From pixels between 0 and 1, shaped (height, width, channels)."""
    levels = np.rint(255 * image).astype(np.uint8)
    picture = Image.fromarray(levels if levels.shape[2] == 3 else levels[..., 0])
    picture.save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()


def preview_image(
    cell: bytes, augment: Augment, count: int, random: np.random.Generator
) -> list[bytes]:
    """The image stretched to a square, as training sees it, and then `count` variants."""
    shown = open_cell(cell)
    image = pixels(cell, max(shown.size), shown.mode == "RGB")[None] / np.float32(255)
    return list(map(as_png, [image[0], *augmented(image.repeat(count, 0), augment, random)]))


def preview_sound(
    cell: bytes,
    augment: Augment,
    count: int,
    random: np.random.Generator,
    backgrounds: Sequence[bytes],
) -> list[bytes]:
    """The start of the sound, and then `count` variants."""
    rate, _ = describe_sound(cell)
    samples = samples_of(cell, rate)[: _MOST_SECONDS * rate]
    change = SoundAugmenter(augment, rate, backgrounds, random)
    return [as_cell(x, rate) for x in [samples, *(change(samples) for _ in range(count))]]
