"""MLflow's scoring format."""

from typing import Any

import msgspec

from app.http.fast import JSON, FastRequest, FastRoute
from app.http.guard import new_router
from app.http.predict import options_of, predict
from app.http.problems import Problem, reshaped
from app.names import Name
from app.serving.formats import read_body_rows
from models.errors import InputError
from models.features.inputs import Inputs
from models.features.row_reader import check_row_count
from models.features.rows import Rows
from models.parsing import decode_json, to_json
from models.shapes import Record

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


class Invocation(Record):
    """Exactly one of these. Rows without names are in the order of the model's inputs."""

    dataframe_split: dict[str, list[Any]] | None = None
    dataframe_records: list[dict[str, Any]] | None = None
    instances: list[Any] | dict[str, Any] | None = None
    inputs: list[Any] | dict[str, Any] | None = None


class Predictions(Record):
    predictions: list[Any]


class _Split(msgspec.Struct):
    data: list[list[Any]]
    columns: list[str] | None = None


class _InvocationBody(msgspec.Struct):
    dataframe_split: _Split | None = None
    dataframe_records: list[dict[str, Any]] | None = None
    instances: list[Any] | dict[str, Any] | None = None
    inputs: list[Any] | dict[str, Any] | None = None


def _read(inputs: Inputs, body: bytes, most_rows: int) -> Rows:
    given = [
        x for x in msgspec.structs.astuple(decode_json(body, _InvocationBody)) if x is not None
    ]
    if len(given) != 1:
        raise InputError(
            "invalid_request",
            "Send one of `dataframe_split`, `dataframe_records`, `instances` and `inputs`.",
        )
    (table,), names = given, [spec.name for spec in inputs.specs]
    if isinstance(table, dict):
        columns = {name: x if isinstance(x, list) else [x] for name, x in table.items()}
        check_row_count(max(map(len, columns.values()), default=0), most_rows)
        return inputs.read_columns(columns)
    if isinstance(table, _Split):
        names, table = table.columns or names, table.data
    check_row_count(len(table), most_rows)
    records = []
    for number, row in enumerate(table, 1):
        if not isinstance(row, dict):
            values = row if isinstance(row, list) else [row]
            if len(values) != len(names):
                raise InputError(
                    "invalid_request", f"Row {number} has {len(values)} values, not {len(names)}."
                )
            row = dict(zip(names, values, strict=True))
        records.append(row)
    return inputs.read_rows(records)


def _write(answer: dict[str, Any]) -> bytes:
    return to_json({"predictions": answer["predictions"]})


async def _invoke(request: FastRequest) -> tuple[bytes, bytes]:
    settings, content_type = request.service.settings, request.content_type
    is_csv = content_type.startswith("text/csv")

    def read(inputs: Inputs) -> Rows:
        if is_csv:
            return read_body_rows(inputs, request.body, content_type, settings)
        return _read(inputs, request.body, settings.max_predict_rows)

    version, options = options_of(request.query)
    return JSON, await predict(request, version, options, ("mlflow", is_csv), read, _write)


def mlflow_invocations(model: Name, body: Invocation) -> Any:
    """Predict in MLflow's scoring format. The body may also be CSV."""


_CSV = {"requestBody": {"content": {"text/csv": {"schema": {"type": "string"}}}}}
_route = FastRoute("POST", "/v1/models/{model}/invocations", "predict", _invoke, on_error=on_error)
fast_routes = [_route.declared(router, mlflow_invocations, _CSV, response_model=Predictions)]
