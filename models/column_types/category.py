"""Categories, as codes into the values that `fit_inputs` kept from the training rows."""

from models.arrays import State
from models.column_types.base import ColumnEncoder, ColumnType, Feature
from models.tables import cells
from models.tables.columns import Input


class CategoryEncoder(ColumnEncoder):
    def __init__(self, spec: Input, state: State) -> None:
        self.cell_feature = Feature(spec.name, (spec.name,), spec.categories)


TYPE = ColumnType(str, cells.read_text, CategoryEncoder, recognizes=lambda _: True)
