"""Open Inference Protocol v2 over REST, with Triton's extension for binary tensors."""

import base64
from importlib.metadata import version as installed_version
from typing import Annotated, Any

import msgspec

from app.api import health
from app.api.fast import JSON, FastRoute
from app.api.guard import TheService, needs, new_router
from app.api.predict import options_of
from app.api.problems import reshaped
from app.names import LIVE, Name
from app.protocols import tensors
from app.serving.formats import to_json
from app.serving.predict import Call, predict
from models.arrays import Array
from models.errors import InputError, quote, quote_all
from models.features.inputs import Inputs, Rows, check_row_count
from models.parsing import decode_json
from models.shapes import Record
from models.tasks.base import PredictOptions

_HEADER_LENGTH = b"inference-header-content-length"


class InferenceError(Record):
    error: str


on_error = reshaped(lambda problem: {"error": problem.detail})
router = new_router("open inference protocol", "/v2", on_error, InferenceError)


class Tensor(Record):
    name: str
    datatype: str
    shape: list[int]


class DataTensor(Tensor):
    data: list[Any]


class InferRequest(Record):
    id: str | None = None
    inputs: list[DataTensor]
    """One tensor per column, or one matrix with the columns in the order of the model's inputs."""


class InferAnswer(Record):
    model_name: str
    model_version: str
    id: str
    parameters: dict[str, str]
    outputs: list[DataTensor]


class ModelMetadata(Record):
    name: str
    versions: list[str]
    platform: str
    inputs: list[Tensor]
    outputs: list[Tensor]


class Ready(Record):
    name: str
    ready: bool


class ServerMetadata(Record):
    name: str = "fitserve"
    version: str = installed_version("fitserve")
    extensions: list[str] = ["binary_tensor_data"]


class _Parameters(msgspec.Struct):
    binary_data_size: Annotated[int, msgspec.Meta(ge=0)] | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False


class _Input(msgspec.Struct):
    name: str
    datatype: str
    shape: Annotated[
        list[Annotated[int, msgspec.Meta(ge=0, le=2**31)]], msgspec.Meta(min_length=1, max_length=2)
    ]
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


class _Exchange:
    """One request and its answer, which depends on what the request asked for."""

    def __init__(self, call: Call) -> None:
        self._call = call

    def read(self, inputs: Inputs) -> Rows:
        body, length = memoryview(self._call.body), self._call.headers.get(_HEADER_LENGTH, b"")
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
            return inputs.from_matrix(_as_text(matrix, inputs))
        if wide := [name for name, array in arrays.items() if array.size != len(array)]:
            raise InputError(
                "invalid_request",
                f"The tensor {quote(wide[0])} is neither one column nor a matrix of the "
                f"{len(names)} inputs {quote_all(names)}.",
            )
        return inputs.from_columns(
            {name: _as_text(x.ravel(), inputs) for name, x in arrays.items()}
        )

    def write(self, answer: dict[str, Any]) -> bytes:
        request, model, version = self._request, answer.pop("model"), answer.pop("version")
        warnings, usual = (
            answer.pop("warnings"),
            bool(request.parameters and request.parameters.binary_data_output),
        )
        outputs, data = [], []
        for wanted in request.outputs or map(_Output, answer):
            if wanted.name not in answer:
                raise InputError(
                    "invalid_request",
                    f"The outputs are {quote_all(answer)}, not {quote(wanted.name)}.",
                )
            own = wanted.parameters and wanted.parameters.binary_data
            tensor, content = tensors.encode(
                wanted.name, answer[wanted.name], usual if own is None else bool(own)
            )
            outputs.append(tensor)
            data.append(content)
        head = {
            "model_name": model,
            "model_version": str(version),
            "id": request.id or "",
            "outputs": outputs,
        }
        parameters = {"warnings": " ".join(warnings)} if warnings else {}
        text = to_json(head | {"parameters": parameters})
        if any("parameters" in tensor for tensor in outputs):
            self._call.answer_headers = ((_HEADER_LENGTH, b"%d" % len(text)),)
        return b"".join([text, *data])


def _as_text(array: Array, inputs: Inputs) -> Array:
    """Binary BYTES are UTF-8, or for an image the file itself."""
    if array.dtype != object:
        return array
    for place, value in enumerate(flat := array.reshape(-1)):
        if isinstance(value, bytes):
            is_file = inputs.has_images and not value.isascii()
            flat[place] = (base64.b64encode(value) if is_file else value).decode(errors="replace")
    return array


async def _infer(call: Call) -> tuple[bytes, bytes]:
    exchange, (wanted, options) = _Exchange(call), options_of(call.query)
    kind = ("v2", _HEADER_LENGTH in call.headers)
    body = await predict(
        call, call.named_version or wanted, options, kind, exchange.read, exchange.write
    )
    return b"application/octet-stream" if call.answer_headers else JSON, body


async def _metadata(service: TheService, model: Name, version: str) -> ModelMetadata:
    entry, found = await service.directory.find(model, version)
    predictor = (await service.directory.predictors.get(found)).predictor
    inputs, outputs = predictor.inputs, []
    # An answer to a row of missing values shows the outputs. An image cannot be missing.
    blank = [] if inputs.has_images else [dict.fromkeys(x.name for x in inputs.specs)]
    answer = predictor.predict(inputs.from_records(blank), PredictOptions())
    for name, values in answer.items():
        tensor, _ = tensors.encode(name, values, binary=False)
        shape = tensor["shape"] if name in ("classes", "actions") else (-1, *tensor["shape"][1:])
        outputs.append(Tensor(name=name, datatype=tensor["datatype"], shape=list(shape)))
    return ModelMetadata(
        name=model,
        versions=[name for name in entry.versions if name.isdigit()],
        platform=found.family,
        inputs=[
            Tensor(name=x.name, datatype=tensors.datatype_of(x), shape=[-1]) for x in inputs.specs
        ],
        outputs=outputs,
    )


@router.get("", openapi_extra=needs("predict"))
async def v2_server_metadata() -> ServerMetadata:
    return ServerMetadata()


@router.get("/health/live", openapi_extra=needs("open"))
async def v2_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready", openapi_extra=needs("open"))
async def v2_ready(service: TheService) -> dict[str, bool]:
    await health.ready(service)
    return {"ready": True}


@router.get("/models/{model}", openapi_extra=needs("predict"))
async def v2_model_metadata(service: TheService, model: Name) -> ModelMetadata:
    return await _metadata(service, model, LIVE)


@router.get("/models/{model}/versions/{version}", openapi_extra=needs("predict"))
async def v2_version_metadata(service: TheService, model: Name, version: Name) -> ModelMetadata:
    return await _metadata(service, model, version)


@router.get("/models/{model}/ready", openapi_extra=needs("predict"))
async def v2_model_ready(service: TheService, model: Name) -> Ready:
    return await v2_version_ready(service, model, LIVE)


@router.get("/models/{model}/versions/{version}/ready", openapi_extra=needs("predict"))
async def v2_version_ready(service: TheService, model: Name, version: Name) -> Ready:
    _, found = await service.directory.find(model, version)
    await service.directory.predictors.get(found)
    return Ready(name=model, ready=True)


def v2_infer(model: Name, body: InferRequest) -> Any:
    """The outputs are the fields of a predict answer. Tensors may also be binary."""


def v2_infer_version(model: Name, version: Name, body: InferRequest) -> Any:
    """The same for a version's number, or an alias."""


fast_routes = [
    FastRoute("POST", f"/v2/models/{path}/infer", "predict", _infer, on_error=on_error).declared(
        router, signature, response_model=InferAnswer
    )
    for path, signature in (("{model}", v2_infer), ("{model}/versions/{version}", v2_infer_version))
]
