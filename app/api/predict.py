"""Predict, under the stable URL and under each family's."""

import operator
from functools import partial, reduce
from typing import Annotated, Any

from fastapi import APIRouter, Query

from app.api.files import BINARY
from app.http.fast import JSON, FastRequest, FastRoute
from app.http.predict import PredictQuery, options_of, predict
from app.names import Name
from app.serving.formats import ARROW, read_request, to_arrow
from models.parsing import to_json
from models.shapes import Record
from models.tasks.base import Task

_ARROW_TYPE = ARROW.encode()
_OTHER_FORMATS = {
    "text/csv": {"schema": {"type": "string"}},
    ARROW: {"schema": BINARY},
}


class PredictRequest(Record):
    rows: list[dict[str, Any]]
    """Features by name. Extra keys are ignored, and null is a missing value."""


async def _predict(family: str | None, request: FastRequest) -> tuple[bytes, bytes]:
    content_type = request.content_type
    as_arrow = _ARROW_TYPE in request.headers.get(b"accept", b"")
    read = partial(read_request, request.body, content_type, request.service.settings)

    def write(answer: dict[str, Any], _: None) -> bytes:
        return to_arrow(answer) if as_arrow else to_json(answer)

    kind = content_type.startswith("text/"), content_type.startswith("application/vnd"), as_arrow
    body = await predict(request, *options_of(request.query), kind, read, write, family)
    return _ARROW_TYPE if as_arrow else JSON, body


def _signature(model: Name, body: PredictRequest, query: Annotated[PredictQuery, Query()]) -> Any:
    """One entry in `predictions` for each row, in order.

    The body may also be CSV or an Arrow IPC stream. `Accept` can ask for Arrow.
    """


def add_predict(router: APIRouter, family: str | None, tasks: list[Task]) -> FastRoute:
    path = f"/v1/{family or 'models'}/{{model}}/predict"
    return FastRoute("POST", path, "predict", partial(_predict, family), has_table=True).declared(
        router,
        _signature,
        {"requestBody": {"content": _OTHER_FORMATS}},
        name=f"predict_{family}" if family else "predict",
        response_model=reduce(operator.or_, dict.fromkeys(task.answer for task in tasks)),
        responses={200: {"content": {ARROW: _OTHER_FORMATS[ARROW]}}},
    )
