"""The common result of every file reader: column names and an iterator of frames."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from models.errors import InputError, LimitError, quote
from models.tables.columns import TypeName

#: A table is read, checked and stored in parts of about this size.
PART_BYTES = 32 * 2**20


@dataclass
class Source:
    names: list[str]
    parts: Iterator[pl.DataFrame]
    #: From a row's position in the table to words that find it in the file.
    locate: Callable[[int], str] = lambda row: f"Row {row + 1}"
    warnings: list[str] = field(default_factory=list)
    #: Types that the format settles. The user's options still override them.
    types: dict[str, TypeName] = field(default_factory=dict)


def unreadable(detail: str) -> InputError:
    return InputError("unreadable_file", detail)


def checked_names(written: Sequence[str], most: int, place: str = "The header") -> list[str]:
    if len(written) > most:
        raise LimitError(
            "too_many_columns", f"There are {len(written):,} columns, and the limit is {most:,}."
        )
    names = [name.strip() or f"unnamed_{i}" for i, name in enumerate(written, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                "duplicate_column",
                f"{place} has the column {quote(name)} {count} times. Rename them, or name all "
                "columns with `columns`.",
            )
    return names
