"""Attributes of items or users, stored by column so that a filter is a lookup per item."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from models.arrays import Array, State
from models.errors import InputError, quote, quote_all
from models.tables.columns import Column, Names
from models.tasks.recommend.attribute_types import BLANK, infer_column, read_value
from models.tasks.recommend.attribute_values import DistinctValues
from models.tasks.recommend.events import Attributes

#: Values that no row has any more are dropped once there are so many, and more than there are rows.
_MOST_UNUSED = 1_000
_NO_CODES = np.zeros(0, np.int32)


@dataclass(slots=True)
class Attribute:
    #: None comes first.
    distinct: DistinctValues
    #: Each row's place among them.
    codes: Array
    #: The same without patches. Rows past its end have None.
    table_codes: Array
    #: The table's column. Without one, the type is `_inferred` from the values.
    column: Column | None = None
    _inferred: Column | None = None

    @classmethod
    def empty(cls) -> Attribute:
        return cls(DistinctValues([None]), _NO_CODES, _NO_CODES)

    def type_for(self, name: str, new: Iterable[Any]) -> Column | None:
        """The first values set the type, and it holds for as long as a row has one."""
        if self.column is not None:
            return self.column
        if self._inferred is None:
            used = np.flatnonzero(np.bincount(self.codes)).tolist()
            self._inferred = infer_column(name, map(self.distinct.values.__getitem__, used))
        return self._inferred or infer_column(name, new)

    def updated(self, name: str, values: Mapping[int, Any], size: int) -> Attribute:
        column = self.type_for(name, values.values())
        rows = np.fromiter(values, np.int64, len(values))
        read = [_read_stored(x, column) for x in values.values()]
        codes = np.zeros(size, np.int32)
        codes[: len(self.codes)] = self.codes
        codes[rows] = self.distinct.encode(None if x == BLANK else x for x in read)
        released = rows[np.array([x is None for x in read], bool) & (rows < len(self.table_codes))]
        codes[released] = self.table_codes[released]
        has_values = codes[rows].any() or codes.any()
        updated = replace(self, codes=codes, _inferred=column if has_values else None)
        is_bloated = len(self.distinct.values) > 3 * size + _MOST_UNUSED
        return updated.compacted() if is_bloated else updated

    def compacted(self) -> Attribute:
        used, codes = np.unique_inverse(np.concatenate([[0], self.codes, self.table_codes]))
        distinct = DistinctValues([self.distinct.values[x] for x in used.tolist()])
        ours, theirs = np.split(codes[1:].astype(np.int32), [len(self.codes)])
        return replace(self, distinct=distinct, codes=ours, table_codes=theirs)


def _read_stored(value: Any, column: Column | None) -> Any:
    """What was accepted under another version's type stays as it is."""
    try:
        return read_value(value, column)
    except ValueError:
        return value


class AttributeTable:
    def __init__(self, columns: dict[str, Attribute], size: int) -> None:
        self._columns, self.size = columns, size
        self.names = Names(list(columns))

    @classmethod
    def load(cls, state: State) -> AttributeTable:
        columns = {
            x["name"]: Attribute(
                DistinctValues(list(x["distinct"])),
                x["codes"],
                x.get("table_codes", x["codes"]),
                x.get("column") and Column(**x["column"]),
            )
            for x in state["columns"]
        }
        return cls(columns, state["size"])

    @property
    def state(self) -> State:
        columns = [
            {"name": name, "distinct": x.distinct.values[:], "codes": x.codes}
            | ({} if x.table_codes is x.codes else {"table_codes": x.table_codes})
            | {"column": x.column and x.column.model_dump()}
            for name, x in self._columns.items()
        ]
        return {"columns": columns, "size": self.size}

    @property
    def fields(self) -> list[str]:
        return list(self._columns)

    def column(self, name: str) -> tuple[list[Any], Array]:
        """The distinct values, None first, and each row's place among them. Some may be unused.

        The codes are shared with copies in which the column is the same. Not to be changed.
        """
        return self._columns[name].distinct.values[:], self._columns[name].codes

    def _by_name[Row](self, changes: Mapping[Row, Attributes]) -> dict[str, dict[Row, Any]]:
        by_name: dict[str, dict[Row, Any]] = {}
        for row, attributes in changes.items():
            for name, value in attributes.items():
                by_name.setdefault(self.names.find(name) or name, {})[row] = value
        return by_name

    def typed(self, patches: Mapping[str, Attributes]) -> dict[str, Attributes]:
        """New patches, with each value read by its attribute's type, which must take it."""
        typed: dict[str, Attributes] = {item: {} for item in patches}
        for name, values in self._by_name(patches).items():
            column = (self._columns.get(name) or Attribute.empty()).type_for(name, values.values())
            for item, value in values.items():
                try:
                    typed[item][name] = read_value(value, column)
                except ValueError as error:
                    raise InputError(
                        "invalid_value",
                        f"Item {quote(item)}, attribute {quote(name)}: {error} The attribute's "
                        f"other values make it a {column and column.type}. For another type, "
                        "bring the column in an `items` table.",
                    ) from None
        return typed

    def updated(self, changes: Mapping[int, Attributes], size: int) -> AttributeTable:
        """A copy of `size` rows with these patches. None gives the table's value back."""
        by_name: dict[str, dict[int, Any]] = {x: {} for x in self._columns if size > self.size}
        columns = dict(self._columns)
        for name, values in (by_name | self._by_name(changes)).items():
            columns[name] = (columns.get(name) or Attribute.empty()).updated(name, values, size)
        return AttributeTable(columns, size)

    def take(self, rows: Array, names: Iterable[str]) -> AttributeTable:
        """For filtering a few rows."""
        named = {name: self._columns[name] for name in names}
        few = {k: Attribute(x.distinct, x.codes[rows], _NO_CODES) for k, x in named.items()}
        return AttributeTable({name: x.compacted() for name, x in few.items()}, len(rows))

    def record(self, row: int, fields: Sequence[str] | None = None) -> Attributes:
        columns = self._columns
        names = columns if fields is None else fields
        return {name: columns[name].distinct.values[columns[name].codes[row]] for name in names}

    def require(self, name: str, allowed: Sequence[str] | None) -> str:
        """An attribute that is not `allowed` is treated as one that does not exist."""
        named = self.fields if allowed is None else allowed
        visible = [x for x in map(self.names.find, named) if x is not None]
        if (found := self.names.find(name)) not in visible or found is None:
            there = f"There are {quote_all(visible, 30)}." if visible else "None is available."
            raise InputError("unknown_attribute", f"There is no attribute {quote(name)}. {there}")
        return found

    def matching(self, name: str, wanted: str) -> Array:
        attribute = self._columns[name]
        return np.take(attribute.distinct.matching(wanted), attribute.codes)
