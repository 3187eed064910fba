"""Frames and lists of rows, to request bodies and back. Neither library of frames is needed."""

import io
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from fitserve.results import Record

JSON, ARROW = "application/json", "application/vnd.apache.arrow.stream"
type Columns = dict[str, list[Any]]


class Body(NamedTuple):
    content: bytes
    media_type: str


def _plain(value: Any) -> Any:
    """For what msgspec does not know: mostly the scalars of NumPy and pandas."""
    if isinstance(value, Path):
        return value.read_bytes()
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, timedelta):
        return value.total_seconds()
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if getattr(getattr(value, "dtype", None), "kind", None) == "M":
        return value.astype("datetime64[us]").tolist()
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"A value of the type {type(value).__name__} cannot be sent. Make it a text.")


#: NaN becomes null, and bytes become base64.
to_json = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number").encode


class Rows:
    """A list of dicts. The kinds of frame below derive from it."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def __len__(self) -> int:
        return len(self._data)

    def records(self, start: int = 0, end: int | None = None) -> Sequence[Mapping[str, Any]]:
        return list(self._data[start:end])

    def json_body(self, start: int = 0, end: int | None = None) -> Body:
        return Body(to_json({"rows": self.records(start, end)}), JSON)

    def body(self, start: int = 0, end: int | None = None) -> Body:
        """In the format that is quickest for many rows."""
        return self.json_body(start, end)

    def categorical(self) -> list[str]:
        """The columns whose type a JSON body would lose."""
        return []

    def from_columns(self, columns: Columns) -> Any:
        """These columns as the same kind of table."""
        return [Record(zip(columns, x, strict=True)) for x in zip(*columns.values(), strict=True)]


class PolarsRows(Rows):
    def records(self, start: int = 0, end: int | None = None) -> Sequence[Mapping[str, Any]]:
        polars = sys.modules["polars"]
        # The service takes a duration as seconds, which JSON would not give it.
        in_seconds = polars.col(polars.Duration).dt.total_seconds(fractional=True)
        return list(self._data[start:end].with_columns(in_seconds).to_dicts())

    def body(self, start: int = 0, end: int | None = None) -> Body:
        return Body(self._data[start:end].write_ipc_stream(None).getvalue(), ARROW)

    def from_columns(self, columns: Columns) -> Any:
        return sys.modules["polars"].DataFrame(columns, strict=False)


class PandasRows(Rows):
    """The index is no column, so it is not sent."""

    def __init__(self, data: Any) -> None:
        frame = data.copy(deep=False)
        if not all(isinstance(x, str) for x in frame.columns.tolist()):
            frame.columns = list(map(str, frame.columns))
        if not frame.columns.is_unique:
            twice = frame.columns[frame.columns.duplicated()][0]
            raise ValueError(f"The frame has several columns named {twice!r}. Rename them.")
        for name, dtype in frame.dtypes.items():
            if (simple := _simplified(dtype, frame, name)) is not None:
                frame[name] = simple
        super().__init__(frame)

    def records(self, start: int = 0, end: int | None = None) -> Sequence[Mapping[str, Any]]:
        names, rows = self._data.columns.tolist(), self._data.iloc[start:end].to_numpy(object)
        return [dict(zip(names, row, strict=True)) for row in rows.tolist()]

    def body(self, start: int = 0, end: int | None = None) -> Body:
        # pandas works without pyarrow, and Arrow has no type for a column of mixed objects.
        with suppress(ImportError, TypeError, ValueError, OverflowError):
            import pyarrow

            table = pyarrow.Table.from_pandas(self._data.iloc[start:end], preserve_index=False)
            sink = io.BytesIO()
            with pyarrow.ipc.new_stream(sink, table.schema.remove_metadata()) as writer:
                writer.write_table(table)
            return Body(sink.getvalue(), ARROW)
        return self.json_body(start, end)

    def categorical(self) -> list[str]:
        return [name for name, dtype in self._data.dtypes.items() if dtype == "category"]

    def from_columns(self, columns: Columns) -> Any:
        return sys.modules["pandas"].DataFrame(columns, index=self._data.index)


def _simplified(dtype: Any, frame: Any, name: str) -> Any:
    """A column in a type that is known outside pandas, or None where it has one."""
    pandas = sys.modules["pandas"]
    if isinstance(dtype, pandas.CategoricalDtype):
        is_own = isinstance(dtype.categories.dtype, pandas.IntervalDtype | pandas.PeriodDtype)
        return frame[name].cat.rename_categories(str) if is_own else None
    if isinstance(dtype, pandas.PeriodDtype):
        return frame[name].dt.to_timestamp()
    if isinstance(dtype, pandas.IntervalDtype):
        return frame[name].map(str, na_action="ignore")
    if isinstance(dtype, pandas.SparseDtype):
        return frame[name].sparse.to_dense()
    return frame[name].dt.total_seconds() if dtype.kind == "m" else None


def with_plain_labels(data: Any, target: object) -> Any:
    """None unless the target is a pandas categorical of numbers or booleans.

    The service reads a category as text, and would answer "1" for the class 1.
    """
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(data, pandas.DataFrame) and isinstance(target, str)):
        return None
    categories = getattr(data.dtypes.get(target), "categories", None)
    if categories is None or categories.dtype.kind not in "biuf":
        return None
    return data.astype({target: categories.to_series().convert_dtypes().dtype})


def rows_of(data: Any) -> Rows:
    for library, kind in (("pandas", PandasRows), ("polars", PolarsRows)):
        if library in sys.modules and isinstance(data, sys.modules[library].DataFrame):
            return kind(data)
    if isinstance(data, list | tuple) and all(isinstance(x, Mapping) for x in data[:1]):
        return Rows(data)
    raise TypeError(
        f"Give a pandas or Polars DataFrame, or a list of dicts, and not a {type(data).__name__}."
    )
