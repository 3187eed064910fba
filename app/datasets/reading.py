"""How an upload was read, and which of its rows were left out."""

from typing import Literal

from models.shapes import Record

Reason = Literal["title", "header", "empty", "total", "note", "unreadable"]
MOST_LINES_LISTED = 100

#: What such rows are called, and the option that keeps them.
_WORDS: dict[Reason, tuple[str, str | None]] = {
    "title": ("title row(s) above the table", "skip_rows=0"),
    "header": ("further header row(s)", "header_rows=1"),
    "empty": ("empty row(s)", None),
    "total": ("row(s) of totals", "skip_footer=0"),
    "note": ("row(s) below the table", "skip_footer=0"),
    "unreadable": ("unreadable row(s)", None),
}


class SkippedRows(Record):
    reason: Reason
    count: int = 0
    lines: list[int] = []
    """The first 100, as the file numbers its lines or rows. Empty rows are only counted."""
    first_fault: str | None = None
    """For unreadable rows: why one could not be read."""

    def describe(self) -> str:
        called, option = _WORDS[self.reason]
        listed = ", ".join(map(str, self.lines[:10])) + (" and more" if self.count > 10 else "")
        where = f": line{'s' if self.count > 1 else ''} {listed}" if self.lines else ""
        remedy = f" `{option}` keeps them." if option else ""
        return (
            f"{self.count} {called} were skipped{where}.{remedy} {self.first_fault or ''}".strip()
        )


class Reading(Record):
    """A field is null where the format has no such thing."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    """As the option of this name spells it."""
    header: bool | None = None
    """Whether the names of the columns come from a row of the file."""
    skipped: list[SkippedRows] = []
    skipped_columns: list[str] = []
    """Those that `skip_columns` left out. An append leaves them out too."""
