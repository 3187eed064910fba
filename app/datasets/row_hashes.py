"""Hashes by which an erased row is recognized when a later upload repeats it."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, TypedDict

import orjson

from models.tables.cells import as_text
from models.tables.columns import fold
from models.tables.table import Table
from models.tasks.recommend.ids import plain_id


class RowHashes(TypedDict):
    #: Folded and sorted. A later upload may have further columns, or another order.
    columns: list[str]
    hashes: list[str]


def _cells(table: Table) -> list[dict[str, str]]:
    return [
        {fold(name): plain_id(as_text(value) or "") for name, value in record.items()}
        for record in table.records()
    ]


def _hash(row: dict[str, Any], columns: Iterable[str]) -> str:
    return blake2b(orjson.dumps([row.get(x) for x in columns]), digest_size=8).hexdigest()


def hash_rows(table: Table) -> RowHashes:
    columns = sorted(map(fold, table.frame.columns))
    return {"columns": columns, "hashes": [_hash(row, columns) for row in _cells(table)]}


def _by_columns(groups: Iterable[RowHashes]) -> dict[tuple[str, ...], set[str]]:
    found: dict[tuple[str, ...], set[str]] = {}
    for group in groups:
        found.setdefault(tuple(group["columns"]), set()).update(group["hashes"])
    return found


def merged(groups: Iterable[RowHashes]) -> list[RowHashes]:
    return [{"columns": list(x), "hashes": sorted(y)} for x, y in _by_columns(groups).items()]


def repeats(table: Table, groups: Iterable[RowHashes]) -> list[bool]:
    known = _by_columns(groups).items()
    return [any(_hash(row, columns) in x for columns, x in known) for row in _cells(table)]
