"""Data augmentation: random affine maps, contrast and noise for a batch of images."""

import numpy as np
import tensorflow as tf

from models.arrays import Array
from models.families.conv.request import Augment


def augmented(images: Array, augment: Augment, random: np.random.Generator) -> Array:
    """`images` are square, with pixels from 0 to 1."""
    if augment.rotate or augment.zoom or augment.shift or augment.flip:
        images = tf.raw_ops.ImageProjectiveTransformV3(
            images=images,
            transforms=_movements(len(images), images.shape[1], augment, random),
            output_shape=images.shape[1:3],
            fill_value=0.0,
            interpolation="BILINEAR",
            fill_mode="NEAREST",
        ).numpy()
    if augment.contrast:
        mean = images.mean(axis=(1, 2), keepdims=True)
        factors = 1 + augment.contrast * random.uniform(-1, 1, (len(images), 1, 1, 1))
        images = mean + (images - mean) * factors.astype(np.float32)
    if augment.noise:
        images = images + augment.noise * random.standard_normal(images.shape, np.float32)
    return images.clip(0, 1)


def _movements(count: int, side: int, augment: Augment, random: np.random.Generator) -> Array:
    """For each image, the map from a pixel of the result to its source, about the centre."""
    turn, zoom, *shift = random.uniform(-1, 1, (4, count))
    angle, scale = np.radians(augment.rotate * turn), 1 + augment.zoom * zoom
    matrix = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    for axis, flip in enumerate(("horizontal", "vertical")):
        if augment.flip in (flip, "both"):
            matrix[:, axis] *= random.choice([-1, 1], count)
    offset = (side - 1) / 2 * (1 - matrix.sum(axis=1)) + augment.shift * side * np.array(shift)
    rows = [*matrix[0], offset[0], *matrix[1], offset[1], *np.zeros((2, count))]
    return np.array(rows, np.float32).T
