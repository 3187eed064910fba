"""The attributes of items, or of users, as numbers."""

from collections.abc import Sequence

import numpy as np

from models.arrays import Matrix, State
from models.errors import CellError, InputError, quote
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.features.scaled import ScaledEncoder
from models.tables.columns import Names
from models.tasks.recommend.events import Attributes


class AttributeEncoder:
    def __init__(self, state: State) -> None:
        self.state = state
        self.inputs = Inputs.load(state["inputs"])
        self._encoder = ScaledEncoder.load(self.inputs, state["encoder"])
        self._names = Names([spec.name for spec in self.inputs.specs])
        self.width = len(self._encoder.features)

    def _complete(self, attributes: Attributes) -> Attributes:
        given = {self._names.find(name): value for name, value in attributes.items()}
        return {spec.name: given.get(spec.name) for spec in self.inputs.specs}

    def has_any(self, attributes: Attributes) -> bool:
        return any(value is not None for value in self._complete(attributes).values())

    def check(self, attributes: Attributes) -> None:
        try:
            self.inputs.read_rows([self._complete(attributes)])
        except CellError as error:
            raise InputError(
                error.code, f"Attribute {quote(error.column)}: {error.reason}"
            ) from None

    def read(self, records: Sequence[Attributes]) -> Rows:
        """A value that another version accepted, and that this one cannot read, is missing."""
        complete = [self._complete(record) for record in records]
        while True:
            try:
                return self.inputs.read_rows(complete)
            except CellError as error:
                unreadable = complete[error.row][error.column]
                for record in complete:
                    if record[error.column] == unreadable:
                        record[error.column] = None

    def encode(self, rows: Rows, sparse: bool = False) -> Matrix:
        encoded = self._encoder.encode(rows, sparse)
        values = encoded.data if hasattr(encoded, "nnz") else encoded
        # One wild number must not carry an item to the top of every list.
        np.clip(values, -6, 6, out=values)
        return encoded.astype(np.float32)
