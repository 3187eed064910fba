"""Numbers. Scaling and filling gaps depend on the family, and so come later."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from models.arrays import State
from models.column_types.base import ColumnEncoder, ColumnType, Feature, mostly
from models.tables import numbers
from models.tables.columns import Input

_ALIKE = str.maketrans("23456789", "1" * 8)
_PADDED_FRACTION = re.compile(r"\.(0\d|[2-9]\d|\d{3})")
_cached_readings = lru_cache(maxsize=4096)(numbers.number_readings)


def readings_of_shape(text: str) -> numbers.Readings:
    """How a text reads as a number does not depend on which digits it has, zeros aside."""
    return _cached_readings(text.translate(_ALIKE)) if len(text) <= numbers.LONGEST_NUMBER else {}


def readings_of_shapes(texts: Iterable[str]) -> list[numbers.Readings]:
    """Once for each shape, of which a column of numbers has few."""
    return list(map(readings_of_shape, set("\0".join(texts).translate(_ALIKE).split("\0"))))


class NumberEncoder(ColumnEncoder):
    def __init__(self, spec: Input, state: State) -> None:
        self.cell_feature = Feature(spec.name, (spec.name,))


def _are_numbers(values: Counter[str]) -> bool:
    if readings_of_shape(next(reversed(values))) and all(readings_of_shapes(values)):
        return not _are_sections(values)
    # An infinity is refused as a number, with the remedy, and does not make a category.
    fits = mostly(values, lambda x: readings_of_shape(x) or numbers.INFINITY.fullmatch(x))
    return fits and any(map(readings_of_shape, values)) and not _are_sections(values)


def _are_sections(values: Counter[str]) -> bool:
    """As in 1.1, 1.9 and 1.10, where the first and the last are different codes."""
    tenths = [x[:-1] for x in values if x.endswith(".10") and x[:-1] in values]
    return any(x[:-1] + "9" in values for x in tenths) and not any(
        _PADDED_FRACTION.search(x) for x in values
    )


TYPE = ColumnType(float, numbers.read_number, NumberEncoder, _are_numbers, to_json=float)
