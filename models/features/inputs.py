"""A version's inputs: which columns it takes, and the two readers that turn them into arrays."""

from collections.abc import Iterable, Sequence
from typing import Any

from models.errors import InputError, quote_all
from models.features.column_reader import ColumnReader
from models.features.other_fields import OtherFields
from models.features.row_reader import RowReader
from models.tables.columns import Input, Names


class Inputs:
    def __init__(self, specs: Sequence[Input], others: OtherFields | None = None) -> None:
        """With `others`, the readers fill in `Rows.sent`."""
        self.specs, self.others = list(specs), others
        numbers = [spec for spec in specs if spec.type == "number"]
        #: The columns of `Rows.values`, and those of `Rows.objects`.
        self.numeric = numbers + [x for x in specs if x.is_number_or_code and x.type != "number"]
        self.non_numeric = [spec for spec in specs if not spec.is_number_or_code]
        self.ordered = self.numeric + self.non_numeric
        self.are_all_numbers = len(numbers) == len(specs)
        self.names = frozenset(spec.name for spec in specs)
        #: Whether a file may write some input's cells in a way of its own, as with dates.
        self.has_conventions = any(x.decimal == "," or x.type == "datetime" for x in specs)
        self.has_files = any(spec.kind.cell is bytes for spec in specs)
        self.is_one_file = self.has_files and len(specs) == 1
        columns = ColumnReader(self)
        rows = RowReader(self, columns)
        self.read_columns, self.read_rows, self.read_json = columns.read, rows.read, rows.read_json
        self.read_plain_texts = rows.read_plain_texts

    @classmethod
    def load(cls, stored: list[dict[str, Any]]) -> Inputs:
        return cls([Input(**spec) for spec in stored])

    @property
    def state(self) -> list[dict[str, Any]]:
        return [spec.model_dump() for spec in self.specs]

    def match(self, given: Iterable[str], place: str) -> list[str]:
        """The given name for each input, in the order of `ordered`."""
        exact = dict.fromkeys(given)
        # A key that is exactly one input's name never stands in for another.
        loose = Names([name for name in exact if name not in self.names])
        found, absent = [], []
        for spec in self.ordered:
            candidates = filter(None, map(loose.find, (spec.name, *spec.aliases)))
            name = spec.name if spec.name in exact else next(candidates, None)
            if name is None:
                absent.append(spec.name)
            else:
                found.append(name)
        if absent:
            raise InputError(
                "missing_feature",
                f"{place} lacks {quote_all(absent, 30)}. Send null for a value that is missing.",
            )
        return found
