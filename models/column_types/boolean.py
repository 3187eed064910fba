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
    if next(iter(values)).lower() not in cells.BOOLEANS:
        return False
    spellings = {text.lower() for text in values}
    # A lone F or ja is more likely a category, as in a table of women or of languages.
    return (len(spellings) == 1 and spellings <= {"true", "false", "yes", "no"}) or any(
        spellings <= {*yes, *no} and not spellings.isdisjoint(yes) and not spellings.isdisjoint(no)
        for yes, no in cells.TRUTH_WORDS
    )


TYPE = ColumnType(float, cells.read_boolean, BooleanEncoder, _all_boolean, to_json=bool)
