"""The one predict path. Each wire format brings only its way in and its way out."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from app.access.principal import Principal
from app.jobs.checks import check_family
from app.operations.metrics import row_counter
from app.service import Service
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.tasks.base import PredictOptions
from models.tasks.recommend.recommender import RECOMMENDATION

#: What any request costs, counted as bytes of body.
_FIXED_COST_BYTES = 2_000


@dataclass(slots=True)
class Call:
    """A request on the fast lane."""

    service: Service
    principal: Principal
    model: str
    #: The version in the path, for routes that have one.
    named_version: str | None
    query: bytes
    headers: dict[bytes, bytes]
    body: bytes
    #: Filled in by the handler: the version that answered, and headers for the answer.
    version: int | None = None
    answer_headers: tuple[tuple[bytes, bytes], ...] = ()

    @property
    def content_type(self) -> str:
        return self.headers.get(b"content-type", b"").decode("latin-1").lower()


async def predict(
    call: Call,
    wanted: str,
    options: PredictOptions,
    kind: object,
    read: Callable[[Inputs], Rows],
    write: Callable[[dict[str, Any]], bytes],
    family: str | None = None,
) -> bytes:
    """`kind` tells apart the formats that take different times per byte."""
    service = call.service
    model, version = await service.directory.find(call.model, wanted)
    if model.canaries:
        version = model.route(wanted, call.headers.get(b"x-routing-key"))
    call.version = version.number
    if family is not None:
        check_family(family, version.family, call.model, "predict")
    loaded = await service.directory.predictors.get(version)
    may_block = False
    if model.task == RECOMMENDATION.name:
        activity = await service.activities.of(model)
        await activity.view(loaded)
        options, may_block = replace(options, pasts=activity.pasts), activity.has_feedback

    def answer(rows: Rows) -> bytes:
        fields = loaded.predictor.predict(rows, options)
        body = write(
            {"model": call.model, "version": version.number, **fields, "warnings": rows.warnings}
        )
        row_counter(call.model, version.number).inc(len(rows.values))
        if loaded.sampler is not None:
            loaded.sampler.add(rows.values)
        return body

    inputs, size = loaded.predictor.inputs, len(call.body) + _FIXED_COST_BYTES
    if may_block:
        return await asyncio.to_thread(lambda: answer(read(inputs)))
    if options.explain:
        # Its time follows the rows, however few bytes they take.
        rows = await loaded.run(("read", kind), size, lambda: read(inputs))
        return await loaded.run("explain", len(rows), lambda: answer(rows))
    return await loaded.run(kind, size, lambda: answer(read(inputs)))
