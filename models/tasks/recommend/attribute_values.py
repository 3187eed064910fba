"""The distinct values of one attribute, and which of them a filter matches."""

import operator
import re
import threading
from collections import defaultdict
from collections.abc import Iterable
from math import nan
from typing import Any

import numpy as np

from models.arrays import Array
from models.tables import cells
from models.tables.cells import TAG_SEPARATOR
from models.tables.columns import fold
from models.tables.numbers import number_readings

_COMPARISON = re.compile(r"(>=|<=|>|<)\s*(.+)", re.DOTALL)
_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


def _key(value: Any) -> Any:
    """As keys, True and 1 would be one."""
    return (value,) if type(value) is bool else value


class DistinctValues:
    """Values are only ever added, so a table and its patched copies share one of these.

    Each index is built when it is first needed, and then extended by the new values alone.
    """

    def __init__(self, values: list[Any]) -> None:
        self.values = values
        self._codes: dict[Any, int] = {}
        self._numbers = np.zeros(0)
        #: The codes by folded tag, and by truth value. They cover the first `_tagged` values.
        self._by_tag: defaultdict[str | bool, list[int]] = defaultdict(list)
        self._tagged = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return DistinctValues, (self.values,)

    def encode(self, values: Iterable[Any]) -> list[int]:
        with self._lock:
            known = self._codes = self._codes or {_key(x): i for i, x in enumerate(self.values)}
            codes = []
            for value in values:
                codes.append(code := known.setdefault(_key(value), len(self.values)))
                if code == len(self.values):
                    self.values.append(value)
            return codes

    def matching(self, wanted: str) -> Array:
        """One boolean per value."""
        if wanted.startswith("!"):
            return ~self.matching(wanted[1:])
        with self._lock:
            if comparison := _COMPARISON.fullmatch(wanted):
                compare, bound = _OPERATORS[comparison[1]], comparison[2]
                if readings := number_readings(bound).get("."):
                    return np.asarray(compare(self._as_numbers(), readings[0]))
                # Dates are stored in ISO form, which orders as text.
                return np.array([type(x) is str and compare(x, bound) for x in self.values], bool)
            options = set(map(fold, wanted.split(TAG_SEPARATOR)))
            numbers = [x[0] for option in options if (x := number_readings(option).get("."))]
            hits = np.isin(self._as_numbers(), numbers)
            truths = {bool(cells.BOOLEANS[x]) for x in options if x in cells.BOOLEANS}
            by_tag = self._tags()
            for option in (*options, *truths):
                hits[by_tag.get(option, [])] = True
            return hits

    def _as_numbers(self) -> Array:
        if new := self.values[len(self._numbers) :]:
            numbers = [x if type(x) in (int, float) else nan for x in new]
            self._numbers = np.append(self._numbers, np.array(numbers, float))
        return self._numbers

    def _tags(self) -> dict[str | bool, list[int]]:
        for code, value in enumerate(self.values[self._tagged :], self._tagged):
            if type(value) is bool:
                self._by_tag[value].append(code)
            elif type(value) is str:
                for tag in value.split(TAG_SEPARATOR):
                    self._by_tag[fold(tag)].append(code)
        self._tagged = len(self.values)
        return self._by_tag
