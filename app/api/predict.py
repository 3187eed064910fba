"""Predict, under the stable URL and under each family's."""

import asyncio
import operator
from dataclasses import replace
from functools import lru_cache, partial, reduce
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query
from pydantic import Field

from app.api.fast import JSON, Call, FastRoute, declare, parse_query
from app.jobs.checks import check_family
from app.names import LIVE, Name
from app.serving.predict import ARROW, read_rows, to_arrow
from models.shapes import Record, Strict
from models.tasks.base import PredictOptions, Task
from models.tasks.recommend.recommender import RECOMMENDATION

#: What any request costs, counted as bytes of body.
_FIXED_COST_BYTES = 2_000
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
def _options(query: bytes) -> tuple[str, PredictOptions]:
    parsed = parse_query(PredictQuery, query)
    return parsed.version, PredictOptions(parsed.threshold, parsed.explain)


async def _predict(family: str | None, call: Call) -> tuple[bytes, bytes]:
    service = call.service
    wanted, options = _options(call.query)
    model, version = await service.directory.find(call.model, wanted)
    if family is not None:
        check_family(family, version.family, call.model, "predict")
    loaded = await service.directory.predictors.get(version)
    content_type = call.headers.get(b"content-type", b"").decode("latin-1").lower()
    as_arrow = _ARROW_TYPE in call.headers.get(b"accept", b"")

    kind, size = (content_type.endswith("json"), as_arrow), len(call.body) + _FIXED_COST_BYTES
    may_block = options.explain
    if model.task == RECOMMENDATION.name:
        activity = await service.activities.of(model)
        await activity.view(loaded)
        options, may_block = replace(options, pasts=activity.pasts), activity.has_feedback

    def respond() -> bytes:
        rows = read_rows(loaded.predictor.inputs, call.body, content_type, service.settings)
        fields = loaded.predictor.predict(rows, options)
        answer = {
            "model": call.model,
            "version": version.number,
            **fields,
            "warnings": rows.warnings,
        }
        return (
            to_arrow(answer)
            if as_arrow
            else orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)
        )

    body = await (asyncio.to_thread(respond) if may_block else loaded.run(kind, size, respond))
    return _ARROW_TYPE if as_arrow else JSON, body


def _signature(model: Name, body: PredictRequest, query: Annotated[PredictQuery, Query()]) -> Any:
    """One entry in `predictions` for each row, in order.

    The body may also be CSV or an Arrow IPC stream. `Accept` can ask for Arrow.
    """


def add_predict(router: APIRouter, family: str | None, tasks: list[Task]) -> FastRoute:
    return declare(
        router,
        "POST",
        f"/{family or 'models'}/{{model}}/predict",
        "predict",
        partial(_predict, family),
        _signature,
        {"requestBody": {"content": _OTHER_FORMATS}},
        name=f"predict_{family}" if family else "predict",
        response_model=reduce(operator.or_, dict.fromkeys(task.answer for task in tasks)),
        responses={200: {"content": {ARROW: _OTHER_FORMATS[ARROW]}}},
    )
