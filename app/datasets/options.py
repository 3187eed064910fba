"""What a user can say about a file. Each option overrides what would be inferred."""

import codecs
import csv
from typing import Literal

from pydantic import Field, field_validator

from models.column_types import NAMES
from models.errors import InputError, quote
from models.shapes import Strict
from models.tables.columns import TypeName, TypeOptions


class ReadOptions(Strict):
    format: Literal["csv", "json", "jsonl", "parquet", "arrow", "xlsx", "arff"] | None = None
    member: str | None = None
    """The table to read from a zip that has several."""
    encoding: str | None = Field(None, pattern=r"^[\w-]{1,30}$")
    """Such as `cp1251` or `gb18030`. Any but UTF-8 and UTF-16 is otherwise a guess."""
    delimiter: str | None = Field(None, pattern=r'^([^"\x00\r\n]{1,4}|space|spaces)$')
    """Up to four characters, `tab`, `space` (any run of them), `spaces` (two or more) or `none`."""
    quotes: bool | None = None
    """Whether double quotes enclose cells, or are plain text."""
    header: bool | None = None
    header_rows: int | None = Field(None, ge=1, le=100)
    """The rows that the header takes. The first names the columns."""
    skip_rows: int | None = Field(None, ge=0, le=10_000)
    """Lines above the header."""
    skip_footer: int | None = Field(None, ge=0, le=100)
    """Rows to leave out at the end. With this option none is taken for a total or a note."""
    on_bad_row: Literal["refuse", "skip"] = "refuse"
    """`skip` leaves out the rows that cannot be read, and reports their count and lines."""
    columns: str | None = None
    """Names for the columns, separated by commas."""
    skip_columns: list[str] = []
    """Columns to leave out. Repeat the option, or separate names by commas."""
    sheet: str | None = None
    """The sheet of a workbook. Default: the first that is visible and holds a table."""
    types: list[str] = []
    """Such as `zip:category`. Repeat the option, or separate entries by commas."""
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    year_first: bool | None = None
    """Whether 24/01/22 is in 2024."""
    latest_year: int | None = Field(None, ge=1000, le=9999)
    """A year of two digits is among the hundred that end with this one."""
    missing: list[str] = Field([], max_length=100)
    """A further spelling of a missing value, such as `-999`. Repeatable."""
    skip_unreadable: bool = False
    """In a zip, leave out images, sounds or fonts that cannot be read, with a warning."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8").decode(name or "utf-8")
        except LookupError, UnicodeError:
            raise ValueError(f"{quote(name)} is not a text encoding") from None
        return name and codecs.lookup(name).name

    def column_names(self) -> list[str] | None:
        return None if self.columns is None else _entries(self.columns)

    def skipped_columns(self) -> list[str]:
        return [name for listed in self.skip_columns for name in _entries(listed)]

    def type_options(self) -> TypeOptions:
        types = {}
        for entry in (entry for listed in self.types for entry in _entries(listed)):
            name, _, kind = entry.rpartition(":")
            if kind not in NAMES:
                raise InputError(
                    "invalid_request",
                    f"{quote(entry)} in `types` is not COLUMN:TYPE with one of {', '.join(NAMES)}.",
                )
            types[name] = kind
        shared = {"decimal", "day_first", "year_first", "latest_year", "missing"}
        return TypeOptions(types=types, **self.model_dump(include=shared))


class ExternalOptions(Strict):
    location: str = Field(pattern=r"^(/|s3://)[^\x00-\x1f]{1,1000}$")
    """A Parquet file or a folder of them: an absolute path, or `s3://bucket/prefix`."""
    types: dict[str, TypeName] = {}
    missing: list[str] = Field([], max_length=100)
    """Further spellings of a missing value."""
    skip_columns: list[str] = []


def _entries(text: str) -> list[str]:
    return [entry.strip() for row in csv.reader(text.splitlines()) for entry in row]
