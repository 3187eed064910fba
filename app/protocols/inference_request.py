"""Read an inference request of the Open Inference Protocol."""

import base64
from math import prod
from typing import Annotated, Any

import msgspec
import numpy as np

from app.isolation.parser import require_parser_if_large
from app.protocols import tensors
from app.protocols.epochs import read_epochs
from app.protocols.matching import in_input_order
from app.serving.formats import check_json
from app.settings import Settings
from models.arrays import Array
from models.errors import InputError, quote, quote_all
from models.features.inputs import Inputs
from models.features.row_reader import check_row_count
from models.features.rows import Rows
from models.parsing import decode_json
from models.tables.columns import Input, fold

#: tritonclient sends `str(value)` for each object in a BYTES tensor.
_MISSING_OBJECTS = ("None", "nan", "<NA>", "NaT")
_SHORT_FLOATS = ("FP16", "BF16", "FP32")

_Size = Annotated[int, msgspec.Meta(ge=0, le=2**31)]


class _Parameters(msgspec.Struct):
    binary_data_size: Annotated[int, msgspec.Meta(ge=0)] | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False


class _Input(msgspec.Struct):
    name: str
    datatype: str
    shape: Annotated[list[_Size], msgspec.Meta(min_length=1, max_length=2)]
    data: list[Any] = []
    parameters: _Parameters | None = None


class Output(msgspec.Struct):
    name: str
    parameters: _Parameters | None = None


class Request(msgspec.Struct):
    inputs: list[_Input]
    id: str | None = None
    outputs: list[Output] | None = None
    parameters: _Parameters | None = None


def read_request(
    content: bytes, header_length: bytes, settings: Settings, inputs: Inputs
) -> tuple[Rows, Request]:
    """The rows, and the request without its tensors."""
    body, is_number = memoryview(content), header_length.isdigit() and len(header_length) < 12
    start = int(header_length) if is_number else len(body)
    check_json(body[:start], settings)
    request: Request = decode_json(body[:start], Request, allow_nan=True)
    columns = {}
    for tensor in request.inputs:
        check_row_count(tensor.shape[0], settings.max_predict_rows)
        data: list[Any] | memoryview = tensor.data
        if tensor.parameters and (size := tensor.parameters.binary_data_size) is not None:
            data, start = body[start : start + size], start + size
            if tensor.datatype == "BYTES":
                require_parser_if_large(body)
        if prod(tensor.shape[1:]) > len(inputs.specs):
            raise _misshapen(tensor.name, inputs)
        array = tensors.decode(tensor.name, tensor.datatype, tensor.shape, data)
        columns[tensor.name] = array, tensor.datatype
    request.inputs = []
    return _read_columns(inputs, columns), request


def _misshapen(name: str, inputs: Inputs) -> InputError:
    names = [spec.name for spec in inputs.specs]
    return InputError(
        "invalid_request",
        f"The tensor {quote(name)} is neither one column nor a matrix of the "
        f"{len(names)} inputs {quote_all(names)}.",
    )


def _read_columns(inputs: Inputs, columns: dict[str, tuple[Array, str]]) -> Rows:
    if len(columns) == 1:
        ((array, datatype),) = columns.values()
        if array.shape[1:] == (len(inputs.specs),):
            # Numbers come first in `ordered`, so these are all numbers.
            if array.dtype != object and inputs.ordered[-1].type == "number":
                return inputs.read_columns(array)
            named = zip(inputs.specs, array.T, strict=True)
            columns = {spec.name: (x, datatype) for spec, x in named}
    if wide := [name for name, (x, _) in columns.items() if x.size != len(x)]:
        raise _misshapen(wide[0], inputs)
    matched = zip(inputs.ordered, in_input_order(inputs, columns, "The table"), strict=True)
    rows = inputs.read_columns(
        {spec.name: _cells(x.ravel(), datatype, spec) for spec, (x, datatype) in matched}
    )
    if inputs.others:
        flat = {name: x.ravel() for name, (x, _) in columns.items()}
        rows.sent |= inputs.others.of_columns(flat, len(rows))
    return rows


def _cells(column: Array, datatype: str, spec: Input) -> Array | list[Any]:
    if datatype != "BYTES" and spec.type != "datetime":
        return column
    values: list[Any] = column.tolist()
    if datatype == "BYTES":
        values = _without_missing_objects([_as_text(value, spec) for value in values], spec)
    if spec.type != "datetime":
        return values
    if datatype in _SHORT_FLOATS and column.dtype != object and not np.isnan(column).all():
        raise InputError(
            "invalid_request",
            f"{datatype} has too few digits for the dates of {quote(spec.name)}. "
            "Send BYTES, INT64 or FP64.",
        )
    return read_epochs(values, spec)


def _as_text(value: object, spec: Input) -> object:
    """Binary BYTES are UTF-8, or for an image the file itself."""
    if not isinstance(value, bytes):
        return value
    is_file = spec.kind.cell is bytes and not value.isascii()
    return (base64.b64encode(value) if is_file else value).decode(errors="replace")


def _without_missing_objects(values: list[Any], spec: Input) -> list[Any]:
    """A category known from training keeps its meaning, and so does any id."""
    if spec.type == "category" and spec.categories is None:
        return values
    for word in _MISSING_OBJECTS:
        if word in values and fold(word) not in map(fold, spec.categories or ()):
            values = [None if value == word else value for value in values]
    return values
