"""The common result of every file reader: column names and an iterator of frames."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from app.datasets.reading import MOST_LINES_LISTED, Reading, Reason, SkippedRows
from models.errors import InputError, LimitError, option, quote
from models.tables.columns import Names, TypeName, usable_name

#: A table is read, checked and stored in parts of about this size.
PART_BYTES = 32 * 2**20
SKIP_BAD_ROWS = option("on_bad_row", "skip")


@dataclass
class Source:
    names: list[str]
    #: Every row of the table, also those that `stray_rows` finds.
    parts: Iterator[pl.DataFrame]
    #: From increasing positions in `parts` to the file's own numbers for those rows.
    lines: Callable[[Sequence[int]], list[int]] = lambda rows: [row + 1 for row in rows]
    #: From such a number to words that find the row in the file.
    place: Callable[[int], str] = "Row {}".format
    #: Marks the rows of a part that are not data.
    stray_rows: Callable[[pl.DataFrame], dict[Reason, pl.Series]] = lambda _: {}
    reading: Reading = field(default_factory=Reading)
    warnings: list[str] = field(default_factory=list)
    #: What the format says of its columns. The user's options still override it.
    types: dict[str, TypeName] = field(default_factory=dict)
    with_numbers: set[str] = field(default_factory=set)

    def locate(self, row: int) -> str:
        return self.place(self.lines([row])[0])

    def record_skipped(
        self, reason: Reason, count: int, lines: Iterable[int] = (), fault: str | None = None
    ) -> None:
        if not count:
            return
        skipped = self.reading.skipped
        if (entry := next((x for x in skipped if x.reason == reason), None)) is None:
            skipped.append(entry := SkippedRows(reason=reason))
        entry.count += count
        entry.lines = sorted([*entry.lines, *lines])[:MOST_LINES_LISTED]
        entry.first_fault = entry.first_fault or fault


def unreadable(detail: str) -> InputError:
    return InputError("unreadable_file", detail)


def without(names: Sequence[str], skipped: Iterable[str]) -> list[str]:
    """`skipped` are matched as users' names for columns are everywhere."""
    found = set(map(Names(names).find, skipped))
    return [name for name in names if name not in found]


def check_unpacked(size: int, limit: tuple[int, str]) -> None:
    """`limit` has the bytes, and the setting that gives them."""
    if size > limit[0]:
        detail = f"The file unpacks to over the limit of {limit[0]:,} bytes (FITSERVE_{limit[1]})."
        raise LimitError("too_large", detail)


def as_entries(names: Iterable[str]) -> str:
    """As an option such as `columns` lists them."""
    quoted = (f'"{x.replace('"', '""')}"' if "," in x or '"' in x else x for x in names)
    return ",".join(quoted)


def checked_names(written: Sequence[str], most: int, place: str = "The header") -> list[str]:
    if len(written) > most:
        raise LimitError(
            "too_many_columns", f"There are {len(written):,} columns, and the limit is {most:,}."
        )
    names = [usable_name(name) or f"unnamed_{i}" for i, name in enumerate(written, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                "duplicate_column",
                f"{place} has the column {quote(name)} {count} times. Rename them.",
            )
    return names
