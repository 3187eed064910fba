"""MLflow's scoring format."""

from dataclasses import replace
from functools import partial
from typing import Any

from fastapi.responses import PlainTextResponse, Response
from pydantic import ConfigDict

from app.http.disconnect import while_connected
from app.http.fast import JSON, FastRequest, FastRoute
from app.http.guard import CurrentService, needs, new_router
from app.http.predict import options_of, predict
from app.http.problems import Problem, reshaped
from app.isolation.parser import NeedsParser
from app.names import LIVE, Name
from app.protocols.invocation import Params, read_invocation, read_params
from models.parsing import to_json
from models.shapes import Record

_MLFLOW_RELEASE = "3.19.0"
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
    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    predictions: list[Any]
    intervals: list[tuple[float, float]] | None = None
    ids: list[str] | None = None


def _write(answer: dict[str, Any], _: None) -> bytes:
    return to_json({x: answer[x] for x in ("predictions", "intervals", "ids") if x in answer})


async def _params(request: FastRequest) -> Params:
    """They choose the version, so they are read ahead of the rows."""
    work = partial(read_params, request.body, request.service.settings)
    try:
        return work()
    except NeedsParser:
        reading = request.service.bodies.run(work, len(request.body), request.principal.key_id)
    return await while_connected(request.receive, reading)


async def _invoke(request: FastRequest) -> tuple[bytes, bytes]:
    version, options = options_of(request.query)
    if not (is_csv := request.content_type.startswith("text/csv")):
        params = await _params(request)
        if params.version is not None:
            version = str(params.version)
        if params.threshold is not None:
            options = replace(options, threshold=params.threshold)
    read = partial(read_invocation, request.body, request.content_type, request.service.settings)
    return JSON, await predict(request, version, options, ("mlflow", is_csv), read, _write)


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


# Only describes the route in OpenAPI. `_invoke` serves it.
def mlflow_invocations(model: Name, body: Invocation) -> Any:
    """Predict in MLflow's scoring format. The body may also be CSV."""


_CSV = {"requestBody": {"content": {"text/csv": {"schema": {"type": "string"}}}}}
_route = FastRoute(
    "POST", "/v1/models/{model}/invocations", "predict", _invoke, on_error=on_error, has_table=True
)
fast_routes = [_route.declared(router, mlflow_invocations, _CSV, response_model=Predictions)]
