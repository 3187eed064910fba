"""The tables in MLflow's scoring format, as pandas and NumPy write them."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from app.protocols.epochs import read_epochs
from app.protocols.matching import in_input_order
from models.errors import InputError, quote, quote_all
from models.features.inputs import Inputs
from models.features.row_reader import check_row_count
from models.features.rows import Rows


class SplitFrame(msgspec.Struct):
    data: list[list[Any]]
    columns: list[Any] | None = None


Frame = SplitFrame | list[Any] | dict[str, Any]


def read_frame(inputs: Inputs, frame: Frame, most_rows: int) -> Rows:
    names = [spec.name for spec in inputs.specs]
    if isinstance(frame, SplitFrame):
        labels = _named(list(map(str, frame.columns)), names) if frame.columns else names
        return _read_rows(inputs, frame.data, labels, most_rows)
    if isinstance(frame, list):
        is_one_row = len(frame) == len(names) > 1 and not any(map(_is_nested, frame))
        return _read_rows(inputs, [frame] if is_one_row else frame, names, most_rows)
    columns = [x if isinstance(x, list) else [x] for x in frame.values()]
    if len(columns) == 1 < len(names) and all(isinstance(x, list) for x in columns[0]):
        # One tensor holds all inputs, whatever its name.
        return _read_rows(inputs, columns[0], names, most_rows)
    check_row_count(max(map(len, columns), default=0), most_rows)
    by_name = dict(zip(_named(list(frame), names), columns, strict=True))
    rows = _read_matched(inputs, in_input_order(inputs, by_name, "The table"))
    if inputs.others:
        rows.sent |= inputs.others.of_columns(by_name, len(rows))
    return rows


def _is_nested(value: object) -> bool:
    return isinstance(value, list | dict)


def _named(labels: list[str], names: list[str]) -> list[str]:
    """pandas numbers the columns of a frame without names. They are then the inputs in order."""
    if labels[:1] == ["0"] and labels == list(map(str, range(len(labels)))):
        if not set(labels).isdisjoint(names):
            return labels
        if len(labels) != len(names):
            raise InputError(
                "invalid_request",
                f"The frame has {len(labels)} columns without names, and the model has the "
                f"{len(names)} inputs {quote_all(names, 30)}.",
            )
        return names
    if len(set(labels)) < len(labels):
        for label, count in Counter(labels).items():
            if count > 1 and label in names:
                detail = f"The frame has the column {quote(label)} {count} times."
                raise InputError("duplicate_column", detail)
    return labels


def _read_rows(inputs: Inputs, rows: list[Any], labels: list[str], most_rows: int) -> Rows:
    """Each row is an object, or has a value for each label."""
    check_row_count(len(rows), most_rows)
    names = [spec.name for spec in inputs.specs]
    places: dict[tuple[str, ...] | None, list[int]] = {}
    table = []
    for number, row in enumerate(rows, 1):
        if isinstance(row, dict):
            keys, values = tuple(row), list(row.values())
        else:
            keys, values = None, row if isinstance(row, list) else [row]
            if len(values) != len(labels):
                detail = f"Row {number} has {len(values)} values, not {len(labels)}."
                raise InputError("invalid_request", detail)
        if keys not in places:
            given = labels if keys is None else _named(list(keys), names)
            place_of = {label: place for place, label in enumerate(given)}
            places[keys] = in_input_order(inputs, place_of, f"Row {number}")
        table.append([values[place] for place in places[keys]])
    read = _read_matched(inputs, list(zip(*table, strict=True)) or [()] * len(names))
    if inputs.others:
        records = [
            x if isinstance(x, dict) else dict(zip(labels, x, strict=True))
            for x in rows
            if _is_nested(x)
        ]
        read.sent |= inputs.others.of_records(records) if len(records) == len(rows) else {}
    return read


def _read_matched(inputs: Inputs, columns: Sequence[Sequence[Any]]) -> Rows:
    """One column for each of `Inputs.ordered`."""
    matched = zip(inputs.ordered, columns, strict=True)
    return inputs.read_columns(
        {spec.name: read_epochs(x, spec) if spec.type == "datetime" else x for spec, x in matched}
    )


def with_named_header(body: bytes, inputs: Inputs) -> bytes:
    """CSV from a frame without names gets those of the inputs. Any other stays as it is."""
    if not body.startswith((b"0", b",0")):
        return body
    header, _, rows = body.partition(b"\n")
    has_index = header.startswith(b",")
    labels = header.removeprefix(b",").rstrip().decode(errors="replace").split(",")
    names = [spec.name for spec in inputs.specs]
    if _named(labels, names) is not names:
        return body
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow([""] * has_index + names)
    return text.getvalue().encode() + rows
