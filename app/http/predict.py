"""The one predict path. Each wire format gives it a function to read and one to write."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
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
from app.serving.batching import MOST_ROWS_TO_JOIN
from app.serving.cache import LoadedVersion, VersionRef
from app.serving.directory import ModelEntry
from app.serving.scheduling import CALL_BYTES, ROW_BYTES
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.shapes import Strict
from models.tasks.base import PredictOptions
from models.tasks.recommend.events import UserEvents
from models.tasks.recommend.recommender import RECOMMENDATION

#: An odd body takes many times longer to read than the last did, so longer ones go to a thread.
_MOST_INLINE_BYTES = 2**20
#: Reading keeps the interpreter lock, so a thread frees the event loop less than it does a model's.
_INLINE_READ_SECONDS = 0.01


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
) -> bytes:
    """`kind` tells apart the formats that take different times per byte.

    `read` must pickle, as it may run in a parser process. Beside the rows it gives what else the
    body asks for, which `write` takes.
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
    rows, asked = await _read(request, loaded, inputs, kind, read, wait)
    count = len(rows.values)
    may_join = 0 < count <= MOST_ROWS_TO_JOIN and not options.explain
    if model.task == RECOMMENDATION.name:
        activity = await service.recommenders.activity(model)
        await activity.view(loaded)
        events = await _events_of(activity, rows)
        options, may_join = replace(options, events_by_user=lambda _: events), False
    call = _Call(
        request, model, wanted, version, loaded, options, ("answer", kind, options.interval is None)
    )
    size = len(request.body) + ROW_BYTES * count
    if may_join:
        key = kind, options.threshold, options.interval
        if fields := await loaded.batcher.predict(key, rows, size, call.predict_joined):
            return call.respond(rows, fields, write, asked)

    def answer() -> bytes:
        fields = loaded.predictor.predict(rows, options)
        body = call.respond(rows, fields, write, asked)
        call.count(rows, fields)
        return body

    if options.explain:
        return await loaded.scheduler.run("explain", count, answer, wait)
    return await loaded.scheduler.run(call.kind, size + CALL_BYTES, answer, wait)


@dataclass(slots=True)
class _Call:
    """One request's call of a version."""

    request: FastRequest
    model: ModelEntry
    wanted: str
    version: VersionRef
    loaded: LoadedVersion
    options: PredictOptions
    kind: object

    def predict_joined(self, rows: Rows, size: int) -> dict[str, Any] | None:
        """Declines on an error or a warning, which belongs to one request and shows again there."""
        scheduler, cost = self.loaded.scheduler, (self.kind, size + CALL_BYTES)
        if not scheduler.is_quick(*cost):
            return None
        try:
            fields = scheduler.timed(
                *cost, partial(self.loaded.predictor.predict, rows, self.options)
            )
        except Exception:
            return None
        if rows.warnings:
            return None
        self.count(rows, fields)
        return fields

    def count(self, rows: Rows, fields: dict[str, Any]) -> None:
        row_counter(self.request.model, self.version.number).inc(len(rows.values))
        if self.loaded.sampler is not None:
            self.loaded.sampler.add(rows, fields)

    def respond[Asked](
        self,
        rows: Rows,
        fields: dict[str, Any],
        write: Callable[[dict[str, Any], Asked], bytes],
        asked: Asked,
    ) -> bytes:
        """Writes the answer, and logs it where the log is on."""
        request, model, version = self.request, self.model, self.version
        keys, are_new = take_keys(rows, model.log.key) if model.log else ([], False)
        answer = {"model": request.model, "version": version.number, **fields}
        if are_new:
            answer["ids"] = keys
        answer["warnings"] = rows.warnings
        body = write(answer, asked)
        if keys:
            shadow, predictor = model.shadow_of(self.wanted, version), self.loaded.predictor
            source = ServingVersion(model.id, model.name, version.number, shadow, predictor)
            request.service.log.add(source, keys, rows, fields, len(request.body))
        return body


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
        seconds = _INLINE_READ_SECONDS if size <= _MOST_INLINE_BYTES else 0
        found: tuple[Rows, Asked] | None
        found = await loaded.scheduler.run(kind, size + CALL_BYTES, read_here, wait, seconds)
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
