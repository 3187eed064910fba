"""One inference request of the Open Inference Protocol, and its answer."""

import base64
import zlib
from typing import Annotated, Any

import msgspec
import numpy as np

from app.http.fast import FastRequest
from app.protocols import tensors
from app.protocols.epochs import read_epochs
from app.protocols.matching import in_input_order
from models.arrays import Array
from models.errors import InputError, quote, quote_all
from models.features.inputs import Inputs
from models.features.row_reader import check_row_count
from models.features.rows import Rows
from models.parsing import decode_json, to_json
from models.tables.columns import Input, fold

HEADER_LENGTH = b"inference-header-content-length"
#: tritonclient names one encoding when told to. Clients that list several do so unasked.
_WINDOW_BITS = {b"gzip": zlib.MAX_WBITS + 16, b"deflate": zlib.MAX_WBITS}
#: A shorter answer fits one packet as it is.
_LEAST_COMPRESSED_BYTES = 1024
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


class _Output(msgspec.Struct):
    name: str
    parameters: _Parameters | None = None


class _Request(msgspec.Struct):
    inputs: list[_Input]
    id: str | None = None
    outputs: list[_Output] | None = None
    parameters: _Parameters | None = None


class Exchange:
    """One request and its answer, which depends on what the request asked for."""

    def __init__(self, call: FastRequest) -> None:
        self._call = call
        self.is_binary = False
        accepted = call.headers.get(b"accept-encoding")
        #: What the answer is compressed with, if it is long enough.
        self.encoding = accepted if accepted in _WINDOW_BITS else None

    def read(self, inputs: Inputs) -> Rows:
        body, length = memoryview(self._call.body), self._call.headers.get(HEADER_LENGTH, b"")
        start = int(length) if length.isdigit() and len(length) < 12 else len(body)
        self._request: _Request = decode_json(body[:start], _Request, allow_nan=True)
        columns = {}
        for tensor in self._request.inputs:
            check_row_count(tensor.shape[0], self._call.service.settings.max_predict_rows)
            data: list[Any] | memoryview = tensor.data
            if tensor.parameters and (size := tensor.parameters.binary_data_size) is not None:
                data, start = body[start : start + size], start + size
            array = tensors.decode(tensor.name, tensor.datatype, tensor.shape, data)
            columns[tensor.name] = array, tensor.datatype
        names = [spec.name for spec in inputs.specs]
        if len(columns) == 1 and array.shape[1:] == (len(names),):
            # Numbers come first in `ordered`, so these are all numbers.
            if array.dtype != object and inputs.ordered[-1].type == "number":
                return inputs.read_columns(array)
            columns = {name: (x, tensor.datatype) for name, x in zip(names, array.T, strict=True)}
        if wide := [name for name, (x, _) in columns.items() if x.size != len(x)]:
            raise InputError(
                "invalid_request",
                f"The tensor {quote(wide[0])} is neither one column nor a matrix of the "
                f"{len(names)} inputs {quote_all(names)}.",
            )
        matched = zip(inputs.ordered, in_input_order(inputs, columns, "The table"), strict=True)
        return inputs.read_columns(
            {spec.name: _cells(x.ravel(), datatype, spec) for spec, (x, datatype) in matched}
        )

    def write(self, answer: dict[str, Any]) -> bytes:
        request, model, version = self._request, answer.pop("model"), answer.pop("version")
        warnings = answer.pop("warnings")
        usual = bool(request.parameters and request.parameters.binary_data_output)
        outputs, data = [], []
        for wanted in request.outputs or map(_Output, answer):
            if wanted.name not in answer:
                raise InputError(
                    "invalid_request",
                    f"The outputs are {quote_all(answer)}, not {quote(wanted.name)}.",
                )
            asked = wanted.parameters and wanted.parameters.binary_data
            binary = usual if asked is None else bool(asked)
            tensor, content = tensors.encode(wanted.name, answer[wanted.name], binary)
            outputs.append(tensor)
            data.append(content)
        head = {"model_name": model, "model_version": str(version), "id": request.id or ""}
        parameters = {"warnings": " ".join(warnings)} if warnings else {}
        text = to_json(head | {"outputs": outputs, "parameters": parameters})
        self.is_binary = any("parameters" in tensor for tensor in outputs)
        if self.is_binary:
            self._call.answer_headers = ((HEADER_LENGTH, b"%d" % len(text)),)
        body = b"".join([text, *data])
        if self.encoding is None or len(body) < _LEAST_COMPRESSED_BYTES:
            return body
        self._call.answer_headers += ((b"content-encoding", self.encoding),)
        return zlib.compress(body, zlib.Z_BEST_SPEED, _WINDOW_BITS[self.encoding])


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
