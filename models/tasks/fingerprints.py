"""A 64-bit digest per row. Versions store them, so the method must never change."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from models.arrays import Array
from models.digests import digest_columns
from models.tables import cells
from models.tables.columns import Column
from models.tables.series import map_distinct, read_files, read_numeric
from models.tables.table import Table

#: A column that the pieces of a table on a cluster get, which tells equal rows apart.
ROW_NUMBER = "\0row"


def digest_text(value: object) -> int:
    return _digest((cells.as_text(value) or "").encode())


def _digest(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest(), "little")


def cell_values(table: Table, column: Column) -> Array:
    """Floats or digests that are equal for cells that mean the same, however they are spelled."""
    written = table.profile.column(column.name)
    series = table.frame[written.name]
    if column.kind.is_numeric:
        # As a `Column`, a time is its instant, whatever clock a version's input goes by.
        return read_numeric(series, Column(**column.description()).as_written_in(written))
    if column.kind.cell is bytes:
        stored = series if written.type == column.type else read_files(series, column, True)
        return np.fromiter((_digest(x or b"") for x in stored), np.uint64)
    if (rule := column.kind.read) is cells.read_text:
        return map_distinct(series, digest_text, column, dtype=np.uint64)
    return map_distinct(series, lambda x: digest_text(rule(x, column)), column, None, np.uint64)


def fingerprint_rows(table: Table, columns: Sequence[Column], targets: Array) -> Array:
    """Equal for rows that mean the same, however a file orders or spells its columns."""
    each = (cell_values(table, x) for x in sorted(columns, key=lambda x: x.name))
    return digest_columns([digest_columns(each, len(table)), *np.atleast_2d(targets.T)], len(table))


def group_digests(table: Table, group: str | None, fingerprints: Array) -> Array:
    """A row without a group goes by its own fingerprint."""
    if group is None:
        return fingerprints
    if group == ROW_NUMBER:
        return table.frame[ROW_NUMBER].to_numpy() if group in table.frame else fingerprints
    column = table.profile.column(group)
    ids = map_distinct(table.frame[column.name], digest_text, column, dtype=np.uint64)
    return np.where(ids == digest_text(None), fingerprints, ids)


def among(fingerprints: Array, known_sorted: Array) -> Array:
    if not len(known_sorted):
        return np.zeros(len(fingerprints), bool)
    places = np.searchsorted(known_sorted, fingerprints).clip(max=len(known_sorted) - 1)
    found: Array = known_sorted[places] == fingerprints
    return found
