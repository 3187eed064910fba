"""Numbers. Scaling and filling gaps depend on the family, and so come later."""

from functools import lru_cache

from models.arrays import State
from models.column_types.base import ColumnEncoder, ColumnType, Feature, mostly
from models.tables import cells
from models.tables.columns import Input

_ALIKE = str.maketrans("23456789", "1" * 8)
_cached_readings = lru_cache(maxsize=4096)(cells.number_readings)


def readings_of_shape(text: str) -> cells.Readings:
    """How a text reads as a number does not depend on which digits it has, zeros aside."""
    return _cached_readings(text.translate(_ALIKE)) if len(text) <= cells.LONGEST_NUMBER else {}


class NumberEncoder(ColumnEncoder):
    def __init__(self, spec: Input, state: State) -> None:
        self.cell_feature = Feature(spec.name, (spec.name,))


TYPE = ColumnType(
    float, cells.read_number, NumberEncoder, lambda x: mostly(x, readings_of_shape), to_json=float
)
