"""The one predict path. Each wire format gives it a function to read and one to write."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from pydantic import Field

from app.http.fast import FastRequest, parse_query
from app.names import LIVE
from app.operations.metrics import row_counter
from app.registry.records import check_family
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.shapes import Strict
from models.tasks.base import PredictOptions
from models.tasks.recommend.recommender import RECOMMENDATION

#: What any request costs, counted as bytes of body.
_FIXED_COST_BYTES = 2_000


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


async def predict(
    request: FastRequest,
    wanted: str,
    options: PredictOptions,
    kind: object,
    read: Callable[[Inputs], Rows],
    write: Callable[[dict[str, Any]], bytes],
    family: str | None = None,
) -> bytes:
    """`kind` tells apart the formats that take different times per byte."""
    service = request.service
    model, version = await service.directory.find(request.model, wanted)
    if model.canaries:
        version = model.route(wanted, request.headers.get(b"x-routing-key"))
    request.version = version.number
    if family is not None:
        check_family(family, version.family, request.model, "predict")
    loaded = await service.directory.predictors.get(version)
    may_block = False
    if model.task == RECOMMENDATION.name:
        activity = await service.recommenders.activity(model)
        await activity.view(loaded)
        options = replace(options, events_by_user=activity.events_by_user)
        may_block = activity.has_feedback

    def answer(rows: Rows) -> bytes:
        fields = loaded.predictor.predict(rows, options)
        names = {"model": request.model, "version": version.number}
        body = write({**names, **fields, "warnings": rows.warnings})
        row_counter(request.model, version.number).inc(len(rows.values))
        if loaded.sampler is not None:
            loaded.sampler.add(rows.values)
        return body

    inputs, size = loaded.predictor.inputs, len(request.body) + _FIXED_COST_BYTES
    if may_block:
        return await asyncio.to_thread(lambda: answer(read(inputs)))
    if options.explain:
        # Its time follows the rows, however few bytes they take.
        rows = await loaded.run(("read", kind), size, lambda: read(inputs))
        return await loaded.run("explain", len(rows), lambda: answer(rows))
    return await loaded.run(kind, size, lambda: answer(read(inputs)))
