"""The one predict path. Each wire format gives it a function to read and one to write."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from pydantic import Field

from app.http.disconnect import while_connected
from app.http.fast import FastRequest, parse_query
from app.isolation.parser import NeedsParser
from app.names import LIVE
from app.operations.metrics import row_counter
from app.predictions.buffer import ServingVersion, take_keys
from app.recommend.activity import Activity
from app.registry.records import check_family
from app.serving import isolated
from app.serving.cache import LoadedVersion
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.shapes import Strict
from models.tasks.base import PredictOptions
from models.tasks.recommend.events import UserEvents
from models.tasks.recommend.recommender import RECOMMENDATION

#: What any request and each row cost, counted as bytes of body.
_FIXED_COST_BYTES, _ROW_COST_BYTES = 2_000, 200
#: An odd body takes many times longer to read than the last one did, so only short ones are risked.
_MOST_INLINE_BYTES = 2**18
#: The JSON parser keeps the interpreter lock throughout, so a thread would only add its own cost.
_MOST_PLAIN_INLINE_BYTES = 2**20


class PredictQuery(Strict):
    version: str = LIVE
    """A number or an alias."""
    threshold: float | None = Field(None, ge=0, le=1)
    """For two classes: the probability from which a row is positive."""
    explain: bool = False
    """Add each column's contribution to each row's output."""
    interval: float | None = Field(None, gt=0, lt=1)
    """For a regression: add `intervals` that hold this share of the actual values, such as 0.9."""


@lru_cache(maxsize=256)
def options_of(query: bytes) -> tuple[str, PredictOptions]:
    parsed = parse_query(PredictQuery, query)
    return parsed.version, PredictOptions(parsed.threshold, parsed.explain, parsed.interval)


async def predict[Asked](
    request: FastRequest,
    wanted: str,
    options: PredictOptions,
    kind: object,
    read: Callable[[Inputs], tuple[Rows, Asked]],
    write: Callable[[dict[str, Any], Asked], bytes],
    family: str | None = None,
    read_plain: Callable[[Inputs], tuple[Rows, Asked] | None] | None = None,
) -> bytes:
    """`kind` tells apart the formats that take different times per byte.

    `read` must pickle, as it may run in a parser process. Beside the rows it gives what else the
    body asks for, which `write` takes. `read_plain` gives the same as `read`, or None for a body
    that may be slow to read.
    """
    service = request.service
    model, version = await service.directory.find(request.model, wanted)
    if model.canaries:
        version = model.route(wanted, request.headers.get(b"x-routing-key"))
    request.version = version.number
    if family is not None:
        check_family(family, version.family, request.model, "predict")
    loaded = await service.directory.predictors.get(version)
    wait = partial(while_connected, request.receive)
    log = model.log
    inputs = loaded.logging_inputs(log.key) if log else loaded.predictor.inputs
    is_medium = _MOST_INLINE_BYTES < len(request.body) <= _MOST_PLAIN_INLINE_BYTES
    plain = read_plain(inputs) if read_plain and is_medium and not log else None
    rows, asked = plain or await _read(request, loaded, inputs, kind, read, wait)
    if model.task == RECOMMENDATION.name:
        activity = await service.recommenders.activity(model)
        await activity.view(loaded)
        events = await _events_of(activity, rows)
        options = replace(options, events_by_user=lambda _: events)

    def answer() -> bytes:
        fields = loaded.predictor.predict(rows, options)
        names = {"model": request.model, "version": version.number}
        keys, are_new = take_keys(rows, log.key) if log else ([], False)
        ids = {"ids": keys} if are_new else {}
        body = write({**names, **fields, **ids, "warnings": rows.warnings}, asked)
        if keys:
            shadow = model.shadow_of(wanted, version)
            source = ServingVersion(model.id, model.name, version.number, shadow, loaded.predictor)
            service.log.add(source, keys, rows, fields, len(request.body))
        row_counter(request.model, version.number).inc(len(rows.values))
        if loaded.sampler is not None:
            loaded.sampler.add(rows, fields)
        return body

    if options.explain:
        return await loaded.run("explain", len(rows), answer, wait)
    size = _FIXED_COST_BYTES + len(request.body) + _ROW_COST_BYTES * len(rows)
    return await loaded.run(("answer", kind, options.interval is None), size, answer, wait)


async def _read[Asked](
    request: FastRequest,
    loaded: LoadedVersion,
    inputs: Inputs,
    kind: object,
    read: Callable[[Inputs], tuple[Rows, Asked]],
    wait: Callable[[Awaitable[Any]], Awaitable[Any]],
) -> tuple[Rows, Asked]:
    size = len(request.body)

    def read_here() -> tuple[Rows, Asked] | None:
        # Passed on through a future, it would hold the body until a garbage collection.
        with suppress(NeedsParser):
            return read(inputs)
        return None

    # A small image file can hold any number of pixels.
    if not inputs.has_files:
        cost, is_short = size + _FIXED_COST_BYTES, size <= _MOST_INLINE_BYTES
        found: tuple[Rows, Asked] | None = await loaded.run(kind, cost, read_here, wait, is_short)
        if found:
            return found
    work = partial(isolated.read_with, isolated.pickle_inputs(inputs), read)
    parsed: tuple[Rows, Asked] = await wait(
        request.service.bodies.run(work, size, request.principal.key_id)
    )
    return parsed


async def _events_of(activity: Activity, rows: Rows) -> Mapping[str, UserEvents]:
    """Read ahead of the prediction, so that its thread never waits for the database."""
    users = [user for user in dict.fromkeys(rows.objects[0]) if user is not None]
    held = {user: x for user in users if (x := activity.cached_events(user)) is not None}
    return (
        held if len(held) == len(users) else await asyncio.to_thread(activity.events_by_user, users)
    )
