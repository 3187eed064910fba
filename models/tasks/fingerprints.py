"""A 64-bit digest per row. Versions store them, so the recipe must never change."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from models.arrays import Array
from models.features.spec import Input
from models.tables import cells
from models.tables.columns import Column
from models.tables.images import ImageReader
from models.tables.series import map_distinct, read_images, read_numeric
from models.tables.table import Table


def digest_text(value: object) -> int:
    return _digest((cells.as_text(value) or "").encode())


def _digest(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest(), "little")


def combine(columns: Iterable[Array], count: int) -> Array:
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


def fingerprint_rows(table: Table, columns: list[Column] | list[Input], targets: Array) -> Array:
    """Equal for rows that mean the same, however a file orders or spells its columns."""

    def read(column: Column) -> Array:
        own = table.profile.column(column.name)
        series = table.frame[own.name]
        if column.type in cells.NUMERIC_READERS:
            return read_numeric(series, column.as_written_in(own))
        if column.type == "image":
            stored = series if own.type == "image" else read_images(series, ImageReader())
            return np.fromiter(map(_digest, stored), np.uint64)
        return map_distinct(series, digest_text, column, dtype=np.uint64)

    features = combine(map(read, sorted(columns, key=lambda x: x.name)), len(table))
    return combine([features, *np.atleast_2d(targets.T)], len(table))


def hashed_places(table: Table, group: str | None, fingerprints: Array, seed: int) -> Array:
    """A place in [0, 1) that depends on the row alone, whatever part of a table it is in."""
    if group is not None:
        column = table.profile.column(group)
        ids = map_distinct(table.frame[column.name], digest_text, column, dtype=np.uint64)
        fingerprints = np.where(ids == digest_text(None), fingerprints, ids)
    salt = np.full(len(table), seed, np.uint64)
    return np.asarray((combine([fingerprints, salt, salt], len(table)) >> np.uint64(11)) / 2**53)


def among(fingerprints: Array, known_sorted: Array) -> Array:
    places = np.searchsorted(known_sorted, fingerprints).clip(max=len(known_sorted) - 1)
    found: Array = known_sorted[places] == fingerprints
    return found
