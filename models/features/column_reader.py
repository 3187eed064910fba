"""Read columns, as lists, NumPy arrays or Polars series, by the rule of each input's type."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from math import nan
from types import NoneType
from typing import TYPE_CHECKING, Any

import numpy as np

from models.arrays import Array
from models.errors import InputError, quote, quote_all
from models.features.other_fields import as_texts
from models.features.rows import Rows
from models.tables import cells, dates
from models.tables.columns import Input, Names, Profile

if TYPE_CHECKING:
    import polars as pl

    from models.features.inputs import Inputs

_DECIMAL = re.compile(r"-?\d+\.\d+")
_ZERO_DECIMALS = re.compile(r"^(-?\d+)\.0+$")
#: Is given the name and the values of each numeric input, as soon as that is read.
type OnNumbers = Callable[[str, Array], None]


class CellReader(dict[Any, Any]):
    """Reads one input's cells. As a dict it answers the usual spellings without a call."""

    def __init__(self, spec: Input) -> None:
        self.spec, self._read = spec, spec.kind.read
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
        if spec.categories is None:
            # An id is taken as it is spelled: `NA` is then a value.
            return cells.as_text(value) if spec.type == "category" else self._read(value, spec)
        if (text := self._read(value, spec)) is None:
            return nan
        if (name := self._names.find(text)) is None:
            # A frame with gaps writes the code 1 as 1.0.
            name = _ZERO_DECIMALS.sub(r"\1", text)
            name = name if name in self._codes else self._by_value.get(name, name)
        return self._codes[name]

    def read(self, unseen: list[object], value: object) -> Any:
        try:
            return self[value] if type(value) is str else self.__missing__(value)
        except KeyError:
            unseen.append(cells.join_tags(value))
            return nan

    def read_list(self, values: Any, read: Callable[[object], Any]) -> Any:
        if self.spec.type == "number" and (numbers := _plain_numbers(values)) is not None:
            return numbers
        values = values.tolist() if isinstance(values, np.ndarray) else values
        if self.spec.is_number_or_code:
            # Unseen, unreadable and unhashable cells go through `read`.
            with suppress(KeyError, ValueError, TypeError):
                return list(map(self.__getitem__, values))
        return cells.read_each(values, read, self.spec.name)

    def read_series(self, values: pl.Series, read: Callable[[object], Any], written: Any) -> Any:
        """`written` is the profile of the column in its own file, if there is one."""
        from models.tables import series  # Polars is imported on first need.

        spec = self.spec
        is_stored = (
            written and written.type == spec.type and (spec.may_be_missing or not written.missing)
        )
        if is_stored and spec.kind.cell is bytes:
            return values.to_list()  # The upload has read these files already.
        if spec.kind.is_numeric:
            return series.read_numeric(values, spec.as_written_in(written) if written else spec)
        dtype = float if spec.is_number_or_code else object
        return series.map_distinct(values, read, spec, dtype=dtype)


class ColumnReader:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self.cell_readers = inputs, list(map(CellReader, inputs.ordered))
        sentinels = enumerate(map(cells.missing_values, inputs.numeric))
        self._sentinels = {position: values for position, values in sentinels if values}

    def read(
        self,
        table: pl.DataFrame | Mapping[str, Any] | Array,
        profile: Profile | None = None,
        on_numbers: OnNumbers | None = None,
    ) -> Rows:
        """A matrix has the columns of `Inputs.specs`. `profile` says how a file spells values."""
        if isinstance(table, np.ndarray):
            plain = self._inputs.are_all_numbers and table.dtype != object
            if plain and (numbers := _plain_numbers(table)) is not None:
                return self.without_sentinels(Rows(numbers))
            table = dict(zip((spec.name for spec in self._inputs.specs), table.T, strict=True))
        given = table if isinstance(table, Mapping) else table.columns
        names = self._inputs.match(given, "The table")
        _check_lengths(table[name] for name in names)
        # One at a time, so that nothing here holds a column which `on_numbers` has replaced.
        columns = (table[name] for name in names)
        rows = self._read_columns(columns, len(table[names[0]]), profile, on_numbers)
        if others := self._inputs.others:
            by_name = table if isinstance(table, Mapping) else table.to_dict()
            rows.sent |= others.of_columns(by_name, len(rows))
        return rows

    def read_matched(self, columns: Sequence[Any]) -> Rows:
        """One column for each of `Inputs.ordered`."""
        _check_lengths(columns)
        return self._read_columns(columns, len(columns[0]))

    def _read_columns(
        self,
        columns: Iterable[Any],
        length: int,
        profile: Profile | None = None,
        on_numbers: OnNumbers | None = None,
    ) -> Rows:
        rows = Rows(np.empty((length, len(self._inputs.numeric)), order="F"))
        written = {column.name: column for column in profile.columns} if profile else {}
        for position, (reader, values) in enumerate(zip(self.cell_readers, columns, strict=True)):
            unseen: list[object] = []
            limited = reader.spec.kind.request_reader
            read = limited() if limited else partial(reader.read, unseen)
            if reader.spec.may_be_missing:
                read = partial(_unless_blank, read)
            if isinstance(values, list | tuple | np.ndarray):
                column = reader.read_list(values, read)
            else:
                column = reader.read_series(values, read, written.get(values.name))
            if position < len(self._inputs.numeric):
                rows.values[:, position] = column
                if on_numbers and position not in self._sentinels:
                    on_numbers(reader.spec.name, rows.values[:, position])
            else:
                rows.objects.append(column)
            self.check_zones(position, values, rows)
            if unseen and self._inputs.others:
                rows.sent[reader.spec.name] = as_texts(values)
            if unseen:
                rows.warnings.append(
                    f"Column {quote(reader.spec.name)}: {quote_all(dict.fromkeys(unseen))} "
                    "was unseen or rare in training, and counts as missing."
                )
        return self.without_sentinels(rows)

    def check_zones(self, position: int, values: Any, rows: Rows) -> None:
        """The hour of a time in UTC is not that of the local times which a version learned."""
        spec = self._inputs.ordered[position]
        if spec.zones and (
            new := [x for x in dates.zones_among(values, spec) if x not in spec.zones]
        ):
            rows.warnings.append(
                f"Column {quote(spec.name)} has times {dates.describe_zones(new)}, and had them "
                f"{dates.describe_zones(spec.zones)} in training. Each counts by its clock as "
                "written."
            )

    def without_sentinels(self, rows: Rows) -> Rows:
        """Numbers such as -999 that the upload declared as missing become NaN."""
        for position, sentinels in self._sentinels.items():
            rows.values[np.isin(rows.values[:, position], sentinels), position] = nan
        return rows


def _check_lengths(columns: Iterable[Any]) -> None:
    if len(lengths := set(map(len, columns))) > 1:
        raise InputError("invalid_request", f"The columns differ in length: {quote_all(lengths)}.")


def _unless_blank(read: Callable[[object], Any], value: object) -> Any:
    return None if value is None or (isinstance(value, str) and not value.strip()) else read(value)


def _plain_numbers(values: Any) -> Array | None:
    """A copy as floats, if each value is missing or a number within the limit."""
    typed = isinstance(values, np.ndarray) and values.dtype != object
    if typed or set(map(type, values)) <= {int, float, NoneType}:
        with suppress(OverflowError):
            numbers = np.array(values, float)
            return None if (np.abs(numbers) > cells.LARGEST_NUMBER).any() else numbers
    return None
