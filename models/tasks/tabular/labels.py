"""A target's classes: which there are, how each is written back, and which one is positive."""

from collections import Counter
from math import isnan, nan
from typing import TYPE_CHECKING, Any

import numpy as np

from models.arrays import Array, State
from models.errors import InputError, quote, quote_all
from models.tables import cells
from models.tables.columns import Column, Names, as_seen
from models.tasks.breakdown import Label

if TYPE_CHECKING:
    from models.tables.table import Table


class Labels:
    def __init__(self, state: State) -> None:
        self.state = state
        self.column = Column(**state["column"])
        self.classes: list[Label] = state["classes"]
        self._codes = {_key(label, self.column): code for code, label in enumerate(self.classes)}
        self._names = Names([key for key in self._codes if isinstance(key, str)])

    @classmethod
    def fit(cls, table: Table, target: str) -> Labels:
        from models.tables.series import factorize

        column = table.profile.column(target)
        distinct, positions = factorize(table.frame[column.name])
        spellings: dict[Any, Counter[Any]] = {}
        first: dict[str, str] = {}
        for value, count in zip(distinct, np.bincount(positions), strict=True):
            if (key := _key(value, column)) is not None:
                # Spellings that look the same are one class, and `code_of` finds it by any.
                key = first.setdefault(as_seen(key), key) if isinstance(key, str) else key
                spellings.setdefault(key, Counter())[value] += int(count)
        keys = sorted(spellings)
        classes = [_written(key, spellings[key].most_common(1)[0][0], column) for key in keys]
        counts = [spellings[key].total() for key in keys]
        spec = column.description()
        return cls({"column": spec, "classes": classes, "counts": counts})

    def code_of(self, value: object) -> float:
        """NaN for no label, and one past the last class for a label that training did not have."""
        try:
            key = _key(value, self.column)
        except ValueError:
            return len(self.classes)
        if key is None:
            return nan
        key = self._names.find(key) if isinstance(key, str) else key
        return self._codes.get(key, len(self.classes))

    def codes(self, table: Table) -> Array:
        from models.tables.series import map_distinct

        series = table.frame[table.profile.column(self.column.name).name]
        return map_distinct(series, self.code_of, self.column)

    def require(self, label: Label, field: str) -> int:
        code = self.code_of(label)
        if not code < len(self.classes):
            raise InputError(
                "unknown_class",
                f"`{field}` names {quote(label)}, and the classes are {quote_all(self.classes)}.",
            )
        return int(code)

    def positive(self, named: Label | None, default: int) -> int:
        return default if named is None else self.require(named, "positive")

    def default_positive(self) -> int:
        for code, label in enumerate(self.classes):
            if (cells.as_text(label) or "").lower() in ("yes", "y", "true", "1"):
                return code
        return 1 if self.column.type == "boolean" else self.rarer()

    def rarer(self) -> int:
        return int(self.state["counts"][1] <= self.state["counts"][0])


def _key(value: object, column: Column) -> Any:
    """What two spellings of one label have in common, or None where there is no label."""
    if column.kind.is_numeric:
        exact = column.type == "number" and isinstance(value, int)
        number: Any = value if exact else column.kind.read(value, column)
        absent = (not exact and isnan(number)) or number in cells.missing_values(column)
        return None if absent else number
    text = cells.as_text(value)
    return None if text in column.missing_words else text


def _written(key: Any, commonest: object, column: Column) -> Label:
    if column.type == "number":
        return int(key) if _is_whole(key) else float(key)
    if column.type == "boolean":
        text = cells.as_text(commonest) or ""
        return bool(key) if text.lower() in ("true", "false") else text
    return str(key)


def _is_whole(number: float) -> bool:
    return number == int(number) and abs(number) < 2**63
