"""Attributes of items or users, stored by column so that a filter is a lookup per item."""

import operator
import re
from collections.abc import Mapping, Sequence
from math import nan
from typing import Any

import numpy as np

from models.arrays import Array, State
from models.errors import InputError, quote, quote_all
from models.tables import cells
from models.tables.cells import TAG_SEPARATOR
from models.tables.columns import Names, fold
from models.tables.numbers import number_readings
from models.tasks.recommend.events import Attributes

_COMPARISON = re.compile(r"(>=|<=|>|<)\s*(.+)", re.DOTALL)
_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class _Values:
    """One attribute: its distinct values, with None first, and each row's place among them."""

    def __init__(self, distinct: list[Any], codes: Array) -> None:
        self.distinct, self.codes = distinct, codes
        self._numbers = np.array([x if type(x) in (int, float) else nan for x in distinct], float)

    def matching(self, wanted: str) -> Array:
        if wanted.startswith("!"):
            return ~self.matching(wanted[1:])
        if comparison := _COMPARISON.fullmatch(wanted):
            compare, bound = _OPERATORS[comparison[1]], comparison[2]
            if readings := number_readings(bound).get("."):
                hits = compare(self._numbers, readings[0])
            else:
                # Dates are stored in ISO form, which orders as text.
                hits = [isinstance(x, str) and compare(x, bound) for x in self.distinct]
        else:
            options = set(map(fold, wanted.split(TAG_SEPARATOR)))
            numbers = [x[0] for option in options if (x := number_readings(option).get("."))]
            hits = np.isin(self._numbers, numbers)
            truths = {cells.BOOLEANS.get(option) for option in options}
            hits |= [
                x in truths
                if type(x) is bool
                else type(x) is str and not options.isdisjoint(map(fold, x.split(TAG_SEPARATOR)))
                for x in self.distinct
            ]
        return np.take(np.asarray(hits, bool), self.codes)


class AttributeTable:
    def __init__(self, columns: dict[str, _Values], size: int) -> None:
        self._columns, self.size = columns, size
        self.names = Names(list(columns))

    @classmethod
    def load(cls, state: State) -> AttributeTable:
        columns = {x["name"]: _Values(x["distinct"], x["codes"]) for x in state["columns"]}
        return cls(columns, state["size"])

    @property
    def state(self) -> State:
        columns = [
            {"name": name, "distinct": x.distinct, "codes": x.codes}
            for name, x in self._columns.items()
        ]
        return {"columns": columns, "size": self.size}

    @property
    def fields(self) -> list[str]:
        return list(self._columns)

    def updated(self, changes: Mapping[int, Attributes], size: int) -> AttributeTable:
        """A copy of `size` rows in which the named attributes of some rows are replaced."""
        by_name: dict[str, dict[int, Any]] = {name: {} for name in self._columns}
        for row, attributes in changes.items():
            for name, value in attributes.items():
                by_name.setdefault(self.names.find(name) or name, {})[row] = value
        columns = {}
        for name, values in by_name.items():
            old = self._columns.get(name)
            if old is not None and not values and size == self.size:
                columns[name] = old
                continue
            distinct, codes = list(old.distinct) if old else [None], np.zeros(size, np.int32)
            codes[: self.size] = old.codes if old else 0
            # With its type, as True and 1 are one key.
            places: dict[Any, int] = {(type(None), None): 0}
            for row, value in values.items():
                codes[row] = places.setdefault((type(value), value), len(distinct))
                if codes[row] == len(distinct):
                    distinct.append(value)
            columns[name] = _Values(distinct, codes)
        return AttributeTable(columns, size)

    def record(self, row: int, fields: Sequence[str] | None = None) -> Attributes:
        columns = self._columns
        names = columns if fields is None else fields
        return {name: columns[name].distinct[columns[name].codes[row]] for name in names}

    def require(self, name: str, allowed: Sequence[str] | None) -> str:
        """An attribute that is not `allowed` is treated as one that does not exist."""
        named = self.fields if allowed is None else allowed
        visible = [x for x in map(self.names.find, named) if x is not None]
        if (found := self.names.find(name)) not in visible or found is None:
            there = f"There are {quote_all(visible, 30)}." if visible else "None is available."
            raise InputError("unknown_attribute", f"There is no attribute {quote(name)}. {there}")
        return found

    def matching(self, name: str, wanted: str) -> Array:
        return self._columns[name].matching(wanted)
