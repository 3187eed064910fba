"""One input of a version, and how its cells are read."""

import re
from collections import Counter
from math import nan
from typing import Any

from models.tables import cells
from models.tables.columns import Column, Names

_DECIMAL = re.compile(r"-?\d+\.\d+")


class Input(Column):
    categories: list[str] | None = None
    """The values known from training. A category without this list is an id."""
    separator: str | None = None
    """Set where the text is a list of tags."""
    aliases: list[str] = []
    """Other names that rows may use."""

    @property
    def is_numeric(self) -> bool:
        return self.type in cells.NUMERIC_READERS or self.categories is not None


class CellReader(dict[Any, Any]):
    """Reads one input's cells. As a dict it answers the usual spellings without a call."""

    def __init__(self, spec: Input) -> None:
        self.spec = spec
        self._codes = {name: float(code) for code, name in enumerate(spec.categories or ())}
        self._names = Names(spec.categories or ())
        self.update(self._codes)
        decimals = [(float(x), x) for x in self._codes if _DECIMAL.fullmatch(x)]
        counts = Counter(number for number, _ in decimals)
        #: A JSON number keeps no spelling, so 2.5 finds "2.50" unless another is equal to it.
        self._by_value = {cells.as_text(number): x for number, x in decimals if counts[number] == 1}
        if spec.type == "boolean":
            for word, truth in cells.BOOLEANS.items():
                self.update(dict.fromkeys((word, word.title(), word.upper(), truth), truth))

    def __missing__(self, value: object) -> Any:
        """Raises ValueError for a cell that cannot be read, and KeyError for an unseen category."""
        spec = self.spec
        if reader := cells.NUMERIC_READERS.get(spec.type):
            return reader(value, spec)
        if spec.categories is None:
            return cells.read_text(value, spec) if spec.type == "text" else cells.as_text(value)
        if (text := cells.read_text(value, spec)) is None:
            return nan
        return self._codes[self._names.find(text) or self._by_value.get(text, text)]

    def read(self, unseen: list[object], value: object) -> Any:
        if isinstance(value, list) and self.spec.separator:
            value = self.spec.separator.join(map(str, value))
        try:
            return self[value] if type(value) is str else self.__missing__(value)
        except KeyError:
            unseen.append(value)
            return nan
