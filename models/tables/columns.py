"""Descriptions of columns, and how a name finds its column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from math import isnan
from typing import TYPE_CHECKING, Any, Literal

from models.column_types import NAMES, column_type
from models.column_types.base import ColumnType, Feature
from models.errors import InputError, quote, quote_all
from models.shapes import Record, Strict

if TYPE_CHECKING:
    TypeName = str
else:
    TypeName = Literal[NAMES]

#: How a time of day is written: without a zone, in UTC, or with another offset.
Zone = Literal["none", "utc", "offset"]

#: Full-width letters, other spaces, and marks that have no width.
_SAME_LOOK: dict[int, str] = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_SAME_LOOK |= dict.fromkeys(map(ord, "\xa0\u202f\u3000"), " ")
_SAME_LOOK |= dict.fromkeys(map(ord, "\u200b\u200e\u200f\ufeff"), "")
_ID_WORD = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|guid)$|^id[\W_])|[a-z0-9](?:Id|ID)$")
_PERSON = re.compile(
    r"(?i)(subject|patient|participant|respondent|person|user|customer|client|household)"
    r"[ _]?(id|no|nr|num|number|code)?"
)
#: Digits that a number would not keep: a leading zero, or more than 64 bits hold.
CODE = r"^\s*(?:[0０]\d+|\d{19,}|\+\d{9,})\s*$"
_CODE_NAME = re.compile(
    r"(?i)zip|postal|code$|phone|(?:[\W_]|(?-i:[a-z](?=N))|invoice|order)n[or]\.?$"
)


class Column(Record):
    """A column's type, and what settles the spellings that could mean two things."""

    name: str
    type: TypeName
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the data or an option showed it."""
    grouped: bool = False
    """Whether numbers are written with thousands separators."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February, where the data or an option showed it."""
    year_first: bool = False
    """Whether 24/01/22 is in 2024."""
    latest_year: int | None = None
    """A year of two digits is among the hundred that end with this one."""
    missing_words: list[str] = []
    """Spellings of a missing value beyond the usual ones."""

    @property
    def kind(self) -> ColumnType:
        return column_type(self.type)

    def fixed_features(self) -> list[Feature]:
        """The features that follow from the type alone, whatever the training rows are."""
        encoder = self.kind.encoder
        if encoder is None or encoder.learns or self.type == "category":
            return []
        built = encoder(Input(**self.description()), {})
        return [*filter(None, [built.cell_feature]), *built.features]

    def description(self) -> dict[str, Any]:
        """Without what a subclass adds, such as the figures of a profile."""
        return self.model_dump(include=set(Column.model_fields))

    def as_written_in(self, other: Column) -> Column:
        """This column, read by whatever conventions another file's column has shown."""
        shown: dict[str, object] = {"missing_words": self.missing_words + other.missing_words}
        if other.decimal is not None:
            shown |= {"decimal": other.decimal, "grouped": other.grouped}
        if other.day_first is not None or other.year_first:
            shown |= {"day_first": other.day_first, "year_first": other.year_first}
        return self.model_copy(update=shown)


class Input(Column):
    categories: list[str] | None = None
    """The values known from training. A category without this list is an id."""
    separator: str | None = None
    """Set where the text is a list of tags."""
    aliases: list[str] = []
    """Other names that rows may use."""
    local_clock: bool = False
    """Whether a zoned time counts by its clock as written, and not in UTC."""
    zones: list[Zone] = []
    """How the training rows wrote their times of day."""
    tokenizer: Literal[1, 2] = 1
    """The rule that splits a text into terms. 2 knows combining marks and unspaced scripts."""
    may_be_missing: bool = False
    """For an image or a sound: whether a row may lack it. Any other cell always may."""

    @property
    def is_number_or_code(self) -> bool:
        return self.kind.is_numeric or self.categories is not None

    def json_value(self, value: float) -> Any:
        """A cell of `Rows.values`, which is a number or a category's code, as JSON shows it."""
        if isnan(value):
            return None
        return self.kind.to_json(value) if self.categories is None else self.categories[int(value)]


class TypeOptions(Strict):
    """What the user or a typed file says of the columns. It overrides anything inferred."""

    types: dict[str, TypeName] = {}
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    year_first: bool | None = None
    latest_year: int | None = None
    missing: list[str] = []
    with_numbers: set[str] = set()
    """Columns of text into which a typed file's numbers were written, with a decimal point."""
    earlier: dict[str, Column] = {}
    """By name: the columns that the file continues. They settle what it leaves open."""
    infer: bool = True
    """False keeps every column of text as a category."""


class Frequency(Record):
    value: str
    count: int


class ColumnProfile(Column):
    missing: int = 0
    distinct: int = 0
    """In a large table, an estimate where it is over 1,000. So are the counts of `top` then."""
    top: list[Frequency] = []
    whole: bool = False
    """Whether every number is whole."""
    min: float | str | None = None
    max: float | str | None = None
    mean: float | None = None
    std: float | None = None

    @property
    def is_yes_or_no(self) -> bool:
        zeros_and_ones = self.type == "number" and self.whole and {self.min, self.max} <= {0, 1}
        return self.type == "boolean" or zeros_and_ones


def has_id_name(name: str) -> bool:
    return bool(_ID_WORD.search(name) or _PERSON.fullmatch(name))


def has_code_name(name: str) -> bool:
    return has_id_name(name) or bool(_CODE_NAME.search(name))


def is_named_as_id(column: ColumnProfile) -> bool:
    may_be = column.type == "category" or (column.type == "number" and column.whole)
    return may_be and has_id_name(column.name)


class Profile(Record):
    rows: int
    columns: list[ColumnProfile]

    def column(self, name: str) -> ColumnProfile:
        return self.select([name])[0]

    def file_column(
        self, types: Sequence[str], name: str | None = None, field: str | None = None
    ) -> ColumnProfile:
        """The one column of these types, or the one that the request's `field` names."""
        found = [x for x in ([self.column(name)] if name else self.columns) if x.type in types]
        if len(found) != 1:
            detail = f"The dataset needs one column of the type {' or '.join(types)}, and has"
            remedy = f"Name one in {field}." if found and field else "Upload a zip of such files."
            raise InputError("invalid_features", f"{detail} {len(found)}. {remedy}")
        return found[0]

    def retyped(self, types: Mapping[str, TypeName]) -> Profile:
        if not types:
            return self
        changed = dict(zip((x.name for x in self.select(types)), types.values(), strict=True))
        columns = [x.model_copy(update={"type": changed.get(x.name, x.type)}) for x in self.columns]
        pairs = zip(columns, self.columns, strict=True)
        if any(x.type != y.type and bytes in (x.kind.cell, y.kind.cell) for x, y in pairs):
            raise InputError("invalid_request", "`types` cannot make or unmake a column of files.")
        return Profile(rows=self.rows, columns=columns)

    def select(self, names: Iterable[str]) -> list[ColumnProfile]:
        by_name, known = self._index
        return [by_name[known.require(name)] for name in names]

    @cached_property
    def _index(self) -> tuple[dict[str, ColumnProfile], Names]:
        by_name = {column.name: column for column in self.columns}
        return by_name, Names(list(by_name))


def usable_name(written: str) -> str:
    """Without padding. Polars would take `^...$` for a pattern, so that gets a `_` at its end."""
    name = written.strip()
    return f"{name}_" if name.startswith("^") and name.endswith("$") else name


def as_seen(text: str) -> str:
    """One form of what looks the same, as an accent may be a character of its own."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text).translate(_SAME_LOOK)


def fold(text: str) -> str:
    return (text if text.isascii() else as_seen(text)).strip().casefold()


class Names:
    """Matches exactly, else ignoring case and padding where that leaves one candidate."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = dict.fromkeys(names)
        counts = Counter(map(fold, names))
        self._folded = {fold(name): name for name in names if counts[fold(name)] == 1}

    def find(self, name: str) -> str | None:
        return name if name in self._names else self._folded.get(fold(name))

    def require(self, name: str) -> str:
        if (found := self.find(name)) is not None:
            return found
        close = get_close_matches(name[:200], self._names, n=1)
        hint = f"Did you mean {quote(close[0])}? " if close else ""
        raise InputError(
            "unknown_column",
            f"There is no column {quote(name)}. {hint}"
            f"The columns are {quote_all(self._names, 30)}.",
        )
