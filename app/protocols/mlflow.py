"""MLflow's scoring format."""

import asyncio
from dataclasses import replace
from typing import Annotated, Any

import msgspec
from fastapi.responses import PlainTextResponse, Response

from app.http.fast import JSON, FastRequest, FastRoute
from app.http.guard import CurrentService, needs, new_router
from app.http.predict import options_of, predict
from app.http.problems import Problem, reshaped
from app.names import LIVE, Name
from app.protocols.frames import Frame, Split, read_frame, with_named_header
from app.serving.formats import read_body_rows
from models.errors import InputError
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.parsing import decode_json, to_json
from models.shapes import Record

_MLFLOW_RELEASE = "3.19.0"
#: A longer body is parsed off the event loop.
_INLINE_BYTES = 128 * 1024
#: With `PlainTextResponse` as the class, OpenAPI would describe the errors as text too.
_PROBE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
    "openapi_extra": needs("predict"),
}
_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    429: "REQUEST_LIMIT_EXCEEDED",
    503: "TEMPORARILY_UNAVAILABLE",
}


class MlflowError(Record):
    error_code: str
    message: str


def _error_body(problem: Problem) -> dict[str, str]:
    usual = "BAD_REQUEST" if problem.status < 500 else "INTERNAL_ERROR"
    return {"error_code": _CODES.get(problem.status, usual), "message": problem.detail}


# MLflow answers 400 for a request that it cannot use.
on_error = reshaped(_error_body, statuses={422: 400})
router = new_router("mlflow", "/v1/models", on_error, MlflowError)


class InvocationParams(Record):
    threshold: float | None = None
    version: str | int | None = None


class Invocation(Record):
    """Exactly one table. Rows without names are in the order of the model's inputs."""

    dataframe_split: dict[str, list[Any]] | None = None
    dataframe_records: list[dict[str, Any]] | None = None
    instances: list[Any] | dict[str, Any] | None = None
    inputs: list[Any] | dict[str, Any] | None = None
    params: InvocationParams | None = None


class Predictions(Record):
    predictions: list[Any]


class _Params(msgspec.Struct):
    """Others are ignored, as MLflow ignores those that a model does not declare."""

    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    version: str | int | None = None


class _InvocationBody(msgspec.Struct):
    dataframe_split: Split | None = None
    dataframe_records: list[dict[str, Any]] | None = None
    instances: list[Any] | dict[str, Any] | None = None
    inputs: list[Any] | dict[str, Any] | None = None
    params: _Params | None = None


def _decode(body: bytes) -> tuple[Frame, _Params]:
    *frames, params = msgspec.structs.astuple(decode_json(body, _InvocationBody, allow_nan=True))
    if len(given := [frame for frame in frames if frame is not None]) != 1:
        raise InputError(
            "invalid_request",
            "Send one of `dataframe_split`, `dataframe_records`, `instances` and `inputs`.",
        )
    return given[0], params or _Params()


def _write(answer: dict[str, Any]) -> bytes:
    return to_json({"predictions": answer["predictions"]})


async def _invoke(request: FastRequest) -> tuple[bytes, bytes]:
    settings, body, content_type = request.service.settings, request.body, request.content_type
    (version, options), frame = options_of(request.query), None
    if not content_type.startswith("text/csv"):
        # The params choose the version, so this cannot wait until `read`.
        is_short = len(body) < _INLINE_BYTES
        frame, params = _decode(body) if is_short else await asyncio.to_thread(_decode, body)
        if params.version is not None:
            version = str(params.version)
        if params.threshold is not None:
            options = replace(options, threshold=params.threshold)

    def read(inputs: Inputs) -> Rows:
        if frame is None:
            return read_body_rows(inputs, with_named_header(body, inputs), content_type, settings)
        return read_frame(inputs, frame, settings.max_predict_rows)

    return JSON, await predict(request, version, options, ("mlflow", frame is None), read, _write)


@router.get("/{model}/ping", name="mlflow_ping", **_PROBE)
@router.get("/{model}/health", name="mlflow_health", **_PROBE)
async def _ping(service: CurrentService, model: Name) -> Response:
    """The live version is loaded."""
    _, version = await service.directory.find(model, LIVE)
    await service.directory.predictors.get(version)
    return PlainTextResponse("\n")


@router.get("/{model}/version", **_PROBE)
async def mlflow_version(service: CurrentService, model: Name) -> Response:
    """The release of MLflow whose scoring format this is."""
    await service.directory.find(model, LIVE)
    return PlainTextResponse(_MLFLOW_RELEASE)


def mlflow_invocations(model: Name, body: Invocation) -> Any:
    """Predict in MLflow's scoring format. The body may also be CSV."""


_CSV = {"requestBody": {"content": {"text/csv": {"schema": {"type": "string"}}}}}
_route = FastRoute("POST", "/v1/models/{model}/invocations", "predict", _invoke, on_error=on_error)
fast_routes = [_route.declared(router, mlflow_invocations, _CSV, response_model=Predictions)]
