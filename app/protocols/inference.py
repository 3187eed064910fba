"""Open Inference Protocol v2 over REST, with Triton's extension for binary tensors."""

from functools import partial
from importlib.metadata import version as installed_version
from typing import Any

from app.http.fast import JSON, FastRequest, FastRoute
from app.http.guard import CurrentService, needs, new_router
from app.http.predict import options_of, predict
from app.http.problems import reshaped
from app.names import LIVE, Name
from app.protocols import tensors
from app.protocols.inference_request import read_request
from app.protocols.inference_response import HEADER_LENGTH, ResponseWriter
from models.shapes import Record
from models.tasks.base import PredictOptions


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


async def _infer(request: FastRequest) -> tuple[bytes, bytes]:
    writer, (wanted, options) = ResponseWriter(request), options_of(request.query)
    kind = ("v2", HEADER_LENGTH in request.headers, writer.encoding)
    version = request.named_version or wanted
    header_length = request.headers.get(HEADER_LENGTH, b"")
    read = partial(read_request, request.body, header_length, request.service.settings)
    body = await predict(request, version, options, kind, read, writer.write)
    return b"application/octet-stream" if writer.is_binary else JSON, body


async def _metadata(service: CurrentService, model: Name, version: str) -> ModelMetadata:
    entry, found = await service.directory.find(model, version)
    predictor = (await service.directory.predictors.get(found)).predictor
    inputs, outputs = predictor.inputs, []
    # An answer to a row of missing values shows the outputs. An image cannot be missing.
    blank = [] if inputs.has_files else [dict.fromkeys(x.name for x in inputs.specs)]
    answer = predictor.predict(inputs.read_rows(blank), PredictOptions())
    for name, values in answer.items():
        tensor, _ = tensors.encode(name, values, binary=False)
        shape = tensor["shape"] if name in ("classes", "actions") else (-1, *tensor["shape"][1:])
        outputs.append(Tensor(name=name, datatype=tensor["datatype"], shape=list(shape)))
    numbers = [name for name in entry.versions if name.isdigit()]
    taken = [Tensor(name=x.name, datatype=tensors.datatype_of(x), shape=[-1]) for x in inputs.specs]
    return ModelMetadata(
        name=model, versions=numbers, platform=found.family, inputs=taken, outputs=outputs
    )


@router.get("", openapi_extra=needs("predict"))
async def v2_server_metadata() -> ServerMetadata:
    return ServerMetadata()


@router.get("/health/live", openapi_extra=needs("open"))
async def v2_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready", openapi_extra=needs("open"))
async def v2_ready(service: CurrentService) -> dict[str, bool]:
    await service.check_ready()
    return {"ready": True}


@router.get("/models/{model}", openapi_extra=needs("predict"))
async def v2_model_metadata(service: CurrentService, model: Name) -> ModelMetadata:
    return await _metadata(service, model, LIVE)


@router.get("/models/{model}/versions/{version}", openapi_extra=needs("predict"))
async def v2_version_metadata(service: CurrentService, model: Name, version: Name) -> ModelMetadata:
    return await _metadata(service, model, version)


@router.get("/models/{model}/ready", openapi_extra=needs("predict"))
async def v2_model_ready(service: CurrentService, model: Name) -> Ready:
    return await v2_version_ready(service, model, LIVE)


@router.get("/models/{model}/versions/{version}/ready", openapi_extra=needs("predict"))
async def v2_version_ready(service: CurrentService, model: Name, version: Name) -> Ready:
    _, found = await service.directory.find(model, version)
    await service.directory.predictors.get(found)
    return Ready(name=model, ready=True)


# These two only describe the routes in OpenAPI. `_infer` serves them.
def v2_infer(model: Name, body: InferRequest) -> Any:
    """The outputs are the fields of a predict answer. Tensors may also be binary."""


def v2_infer_version(model: Name, version: Name, body: InferRequest) -> Any:
    """The same for a version's number, or an alias."""


fast_routes = [
    FastRoute(
        "POST", f"/v2/models/{path}/infer", "predict", _infer, on_error=on_error, has_table=True
    ).declared(router, signature, response_model=InferAnswer)
    for path, signature in (("{model}", v2_infer), ("{model}/versions/{version}", v2_infer_version))
]
