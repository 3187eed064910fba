"""Predict, under the stable URL and under each family's."""

import operator
from functools import lru_cache, partial, reduce
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

from app.api.fast import JSON, FastRoute, parse_query
from app.names import LIVE, Name
from app.serving.formats import ARROW, read_rows, to_arrow
from app.serving.predict import Call, predict
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.parsing import to_json
from models.shapes import Record, Strict
from models.tasks.base import PredictOptions, Task

_ARROW_TYPE = ARROW.encode()
_OTHER_FORMATS = {
    "text/csv": {"schema": {"type": "string"}},
    ARROW: {"schema": {"type": "string", "format": "binary"}},
}


class PredictRequest(Record):
    rows: list[dict[str, Any]]
    """Features by name. Extra keys are ignored, and null is a missing value."""


class PredictQuery(Strict):
    version: str = LIVE
    """A number or an alias."""
    threshold: float | None = Field(None, ge=0, le=1)
    """For two classes: the probability from which a row is positive."""
    explain: bool = False
    """Add each column's contribution to each row's output."""


@lru_cache(maxsize=256)
def options_of(query: bytes) -> tuple[str, PredictOptions]:
    parsed = parse_query(PredictQuery, query)
    return parsed.version, PredictOptions(parsed.threshold, parsed.explain)


async def _predict(family: str | None, call: Call) -> tuple[bytes, bytes]:
    content_type, as_arrow = call.content_type, _ARROW_TYPE in call.headers.get(b"accept", b"")

    def read(inputs: Inputs) -> Rows:
        return read_rows(inputs, call.body, content_type, call.service.settings)

    kind, write = (content_type.endswith("json"), as_arrow), to_arrow if as_arrow else to_json
    body = await predict(call, *options_of(call.query), kind, read, write, family)
    return _ARROW_TYPE if as_arrow else JSON, body


def _signature(model: Name, body: PredictRequest, query: Annotated[PredictQuery, Query()]) -> Any:
    """One entry in `predictions` for each row, in order.

    The body may also be CSV or an Arrow IPC stream. `Accept` can ask for Arrow.
    """


def add_predict(router: APIRouter, family: str | None, tasks: list[Task]) -> FastRoute:
    path = f"/v1/{family or 'models'}/{{model}}/predict"
    return FastRoute("POST", path, "predict", partial(_predict, family)).declared(
        router,
        _signature,
        {"requestBody": {"content": _OTHER_FORMATS}},
        name=f"predict_{family}" if family else "predict",
        response_model=reduce(operator.or_, dict.fromkeys(task.answer for task in tasks)),
        responses={200: {"content": {ARROW: _OTHER_FORMATS[ARROW]}}},
    )
