"""Yes or no, as 1 or 0."""

from collections import Counter

from models.arrays import State
from models.column_types.base import ColumnEncoder, ColumnType, Feature
from models.tables import cells
from models.tables.columns import Input


class BooleanEncoder(ColumnEncoder):
    def __init__(self, spec: Input, state: State) -> None:
        self.cell_feature = Feature(spec.name, (spec.name,), binary=True)


def _all_boolean(values: Counter[str]) -> bool:
    spellings = {text.lower() for text in values}
    # A lone F or N is more likely a category, as in a table of women or of directions.
    return spellings <= cells.BOOLEANS.keys() and (len(spellings) > 1 or len(min(spellings)) > 1)


TYPE = ColumnType(float, cells.read_boolean, BooleanEncoder, _all_boolean, to_json=bool)
