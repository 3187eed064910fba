"""Insert many rows with one statement.

With `executemany`, Python's SQLite driver waits for the interpreter lock after each row. While the
process serves other requests, that makes the write several times slower.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import batched, chain, repeat
from typing import Any

import sqlalchemy as sa

from app.db.database import Database

#: Within both databases' limits on a statement's parameters, for up to 60 columns.
_ROWS_PER_STATEMENT = 500


def insert_columns(
    database: Database,
    connection: sa.Connection,
    table: sa.Table,
    shared: Mapping[str, object],
    columns: Mapping[str, Sequence[object]],
) -> None:
    """`shared` has the values that are the same in every row."""
    if database.sqlite is not None:
        database.sqlite.require_room(connection)
    dialect, names = connection.dialect, (*shared, *columns)
    values: list[Iterable[object]] = []
    for name, convert in zip(names, _converters(dialect, table, names), strict=True):
        if name in shared:
            values.append(repeat(convert(shared[name]) if convert else shared[name]))
        else:
            values.append(map(convert, columns[name]) if convert else columns[name])
    quoted = ", ".join(map(dialect.identifier_preparer.quote, names))
    row = f"({', '.join(['?' if database.is_sqlite else '%s'] * len(names))})"
    for rows in batched(zip(*values, strict=False), _ROWS_PER_STATEMENT, strict=False):
        statement = f"INSERT INTO {table.name} ({quoted}) VALUES {', '.join([row] * len(rows))}"
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(rows)))


@lru_cache(maxsize=16)
def _converters(
    dialect: sa.Dialect, table: sa.Table, names: tuple[str, ...]
) -> list[Callable[[Any], Any] | None]:
    return [table.c[name].type.dialect_impl(dialect).bind_processor(dialect) for name in names]
