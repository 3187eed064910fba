"""Random affine maps, grid distortion, contrast and noise for a batch of images."""

import numpy as np

from models.arrays import Array
from models.augment.params import Augment

_GRID_POINTS = 4


def augmented(images: Array, augment: Augment, random: np.random.Generator) -> Array:
    """`images` are shaped (images, height, width, channels), with pixels from 0 to 1."""
    if augment.rotate or augment.zoom or augment.shift or augment.flip or augment.grid:
        images = _resample(images, _source_coordinates(images.shape[:3], augment, random))
    if augment.contrast:
        mean = images.mean(axis=(1, 2), keepdims=True)
        factors = 1 + augment.contrast * random.uniform(-1, 1, (len(images), 1, 1, 1))
        images = mean + (images - mean) * factors.astype(np.float32)
    if augment.noise:
        images = images + augment.noise * random.standard_normal(images.shape, np.float32)
    return images.clip(0, 1)


def _source_coordinates(
    shape: tuple[int, ...], augment: Augment, random: np.random.Generator
) -> Array:
    """Where each pixel of the result comes from, shaped (x and y, images, height, width)."""
    count, height, width = shape
    turn, zoom, *shift = random.uniform(-1, 1, (4, count))
    angle, scale = np.radians(augment.rotate * turn), 1 + augment.zoom * zoom
    matrix = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    for axis, flip in enumerate(("horizontal", "vertical")):
        if augment.flip in (flip, "both"):
            matrix[:, axis] *= random.choice([-1, 1], count)
    sides = np.array([[width], [height]])
    # An affine map is known by what it does to the grid's points, as between them all is linear.
    x, y = (np.linspace(-0.5, 0.5, _GRID_POINTS) * (side - 1) for side in (width, height))
    points = matrix[:, 0, :, None, None] * x + matrix[:, 1, :, None, None] * y[:, None]
    points += ((sides - 1) / 2 + augment.shift * sides * shift)[..., None, None]
    points += augment.grid * min(width, height) * random.uniform(-1, 1, points.shape)
    return np.asarray(
        _interpolation_weights(height) @ points.astype(np.float32) @ _interpolation_weights(width).T
    )


def _interpolation_weights(side: int) -> Array:
    """For each pixel along a side, the share of each of the grid's points."""
    places = np.linspace(0, _GRID_POINTS - 1, side)[:, None]
    return np.asarray(np.maximum(1 - np.abs(places - np.arange(_GRID_POINTS)), 0), np.float32)


def _resample(images: Array, sources: Array) -> Array:
    """Bilinear. Past an edge, its pixels repeat."""
    count, height, width, channels = images.shape
    x, y = sources[0].clip(0, width - 1), sources[1].clip(0, height - 1)
    left, top = np.floor(x), np.floor(y)
    pixels = np.pad(images, ((0, 0), (0, 1), (0, 1), (0, 0))).reshape(-1, channels)
    rows = top.astype(int) + (height + 1) * np.arange(count)[:, None, None]
    at, across = rows * (width + 1) + left.astype(int), (x - left)[..., None]
    upper, lower = (
        pixels.take(start, 0) * (1 - across) + pixels.take(start + 1, 0) * across
        for start in (at, at + width + 1)
    )
    return np.asarray(upper + (lower - upper) * (y - top)[..., None])
