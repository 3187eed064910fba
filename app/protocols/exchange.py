"""One inference request of the Open Inference Protocol, and its answer."""

import base64
from typing import Annotated, Any

import msgspec

from app.http.fast import FastRequest
from app.protocols import tensors
from models.arrays import Array
from models.errors import InputError, quote, quote_all
from models.features.inputs import Inputs
from models.features.row_reader import check_row_count
from models.features.rows import Rows
from models.parsing import decode_json, to_json

HEADER_LENGTH = b"inference-header-content-length"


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

    def read(self, inputs: Inputs) -> Rows:
        body, length = memoryview(self._call.body), self._call.headers.get(HEADER_LENGTH, b"")
        start = int(length) if length.isdigit() and len(length) < 12 else len(body)
        self._request: _Request = decode_json(body[:start], _Request)
        arrays = {}
        for tensor in self._request.inputs:
            check_row_count(tensor.shape[0], self._call.service.settings.max_predict_rows)
            data: list[Any] | memoryview = tensor.data
            if tensor.parameters and (size := tensor.parameters.binary_data_size) is not None:
                data, start = body[start : start + size], start + size
            arrays[tensor.name] = tensors.decode(tensor.name, tensor.datatype, tensor.shape, data)
        names = [spec.name for spec in inputs.specs]
        if len(arrays) == 1 and (matrix := next(iter(arrays.values()))).shape[1:] == (len(names),):
            return inputs.read_columns(_as_text(matrix, inputs))
        if wide := [name for name, array in arrays.items() if array.size != len(array)]:
            raise InputError(
                "invalid_request",
                f"The tensor {quote(wide[0])} is neither one column nor a matrix of the "
                f"{len(names)} inputs {quote_all(names)}.",
            )
        columns = {name: _as_text(x.ravel(), inputs) for name, x in arrays.items()}
        return inputs.read_columns(columns)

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
        if any("parameters" in tensor for tensor in outputs):
            self._call.answer_headers = ((HEADER_LENGTH, b"%d" % len(text)),)
        return b"".join([text, *data])


def _as_text(array: Array, inputs: Inputs) -> Array:
    """Binary BYTES are UTF-8, or for an image the file itself."""
    if array.dtype != object:
        return array
    for place, value in enumerate(flat := array.reshape(-1)):
        if isinstance(value, bytes):
            is_file = inputs.has_files and not value.isascii()
            flat[place] = (base64.b64encode(value) if is_file else value).decode(errors="replace")
    return array
