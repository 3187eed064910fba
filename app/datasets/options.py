"""What a user can say about a file. Each option overrides what would be inferred."""

import codecs
import csv
from typing import Literal

from pydantic import Field, field_validator

from models.column_types import NAMES
from models.errors import InputError, quote
from models.shapes import Strict
from models.tables.columns import TypeOptions


class ReadOptions(Strict):
    format: Literal["csv", "json", "jsonl", "parquet", "arrow", "xlsx"] | None = None
    encoding: str | None = Field(None, pattern=r"^[\w-]{1,30}$")
    """Such as `cp1251` or `gb18030`. UTF-8, UTF-16 and Windows-1252 are recognized."""
    delimiter: str | None = Field(None, pattern=r"^([ -!#-~\t]|tab)$")
    quotes: bool | None = None
    """Whether double quotes enclose cells, or are plain text."""
    header: bool | None = None
    skip_rows: int | None = Field(None, ge=0, le=100)
    """Lines above the header."""
    columns: str | None = None
    """Names for the columns, separated by commas."""
    sheet: str | None = None
    """The sheet of a workbook. Default: the first."""
    types: list[str] = []
    """Such as `zip:category`. Repeat the option, or separate entries by commas."""
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    missing: list[str] = Field([], max_length=100)
    """A further spelling of a missing value, such as `-999`. Repeatable."""
    skip_unreadable: bool = False
    """In a zip, leave out images that cannot be read, with a warning."""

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
        shared = self.model_dump(include={"decimal", "day_first", "missing"})
        return TypeOptions(types=types, **shared)


def _entries(text: str) -> list[str]:
    return [entry.strip() for row in csv.reader(text.splitlines()) for entry in row]
