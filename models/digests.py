"""64-bit digests of rows, by which repeats are found and rows keep their side of a split."""

from collections.abc import Iterable

import numpy as np

from models.arrays import Array


def digest_columns(columns: Iterable[Array], count: int) -> Array:
    """One 64-bit digest per row. Versions store these, so the method must never change."""
    digests = np.zeros(count, np.uint64)
    for column in columns:
        if column.dtype != np.uint64:
            # One bit pattern for every NaN, and for both zeros.
            column = np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        digests ^= column
        digests ^= digests >> np.uint64(31)
        digests *= np.uint64(0x9E3779B97F4A7C15)
        digests += np.uint64(1)
    return digests


def salted_digests(values: Array, salt: int) -> Array:
    """One digest per value. Digests under different salts are unrelated, so they can be summed."""
    salts = np.full(len(values), salt, np.uint64)
    return digest_columns([values, salts, salts], len(values))
