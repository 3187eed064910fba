"""Take a request's body into memory or into a file."""

import asyncio
import io
import os
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any, cast
from weakref import WeakValueDictionary

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from app.access.principal import Principal
from app.datasets.parsing import without_rows
from app.http.receiving import limited
from app.isolation.parser import SMALL_BYTES
from app.service import Service
from app.serving.formats import json_limits
from app.settings import Settings
from models.json_size import JsonLimits, JsonMeter
from models.parsing import decode_json

_TOKEN_BODY_BYTES = 256 * 1024
_WRITE_BYTES, _INLINE_BYTES = 2**20, 2**18
#: How many large bodies in one queue are in memory at once. The others wait unread.
_LARGE_BODIES = max(4, (os.process_cpu_count() or 1) // 2)
_TURNS: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()
_HELD: dict[object, asyncio.Semaphore] = {}


def body_limit(service: Service, principal: Principal) -> int:
    """Anyone may get hold of a token."""
    limit = service.settings.max_body_size
    return min(limit, _TOKEN_BODY_BYTES) if principal.token else limit


async def _pieces(receive: Receive) -> AsyncIterator[bytes]:
    while (message := await receive())["type"] == "http.request":
        yield message["body"]
        if not message["more_body"]:
            return
    raise ClientDisconnect


async def save_body(request: Request, settings: Settings, path: Path, is_held: bool = False) -> int:
    """For an upload, which may unpack to as much as a gzip file may. Returns its size.

    One that `is_held` in memory afterwards may unpack to no more than may be sent.
    """
    sent = settings.max_upload_size, "MAX_UPLOAD_SIZE"

    def unpacked(received: int) -> tuple[int, str]:
        limit = settings.unpacked_limit(received)
        return min(limit, sent) if is_held else limit

    limits = *sent, unpacked
    waiting, size = list[bytes](), 0
    with path.open("wb") as file:
        async for piece in _pieces(limited(request.receive, dict(request.headers.raw), *limits)):
            waiting.append(piece)
            if (size := size + len(piece)) - file.tell() >= _WRITE_BYTES:
                # A write waits whenever the disk has fallen behind.
                await asyncio.to_thread(file.writelines, waiting)
                waiting = []
        file.writelines(waiting)
    return size


async def read_body(
    receive: Receive,
    headers: dict[bytes, bytes],
    limit: int,
    queue: object = None,
    json: JsonLimits | None = None,
) -> bytes:
    """For a body that is held in memory. With `json`, it is measured as it arrives.

    Large bodies take turns with others of their `queue`.
    """
    receive = limited(receive, headers, limit)
    if (message := await receive())["type"] != "http.request":
        raise ClientDisconnect
    first: bytes = message["body"]
    if not message["more_body"] and (json is None or len(first) <= json.fields):
        return first
    # Unlike a join, this grows in place and gives its bytes without a copy.
    body, meter = io.BytesIO(), json and JsonMeter(json)

    async def add(piece: bytes) -> None:
        if meter:
            meter.feed(piece)
        if body.tell() <= SMALL_BYTES < body.tell() + len(piece):
            await _take_turn(queue)
        body.write(piece)

    await add(first)
    if message["more_body"]:
        async for piece in _pieces(receive):
            await add(piece)
    return body.getvalue()


async def _take_turn(queue: object) -> None:
    """The turn lasts until the request ends, or calls `end_turn`."""
    turns = _TURNS.setdefault(queue, asyncio.Semaphore(_LARGE_BODIES))
    await turns.acquire()
    _HELD[task := cast(asyncio.Task[Any], asyncio.current_task())] = turns
    task.add_done_callback(end_turn)


def end_turn(task: asyncio.Task[Any] | None = None) -> None:
    """For a request that has let go of its body, and may yet wait for long."""
    if (turns := _HELD.pop(task or asyncio.current_task(), None)) is not None:
        turns.release()


class JsonRequest(Request):
    """A body is JSON whatever its content type says, and is parsed as predict bodies are."""

    @classmethod
    async def read(cls, request: Request, has_table: bool) -> JsonRequest:
        """A table under `rows` is left unparsed, in `state.body`, for a parser process."""
        service, caller = request.app.state.service, request.state.principal
        headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        limits, most = json_limits(service.settings), body_limit(service, caller)
        body = await read_body(
            request.receive,
            dict(headers),
            most,
            queue=(caller.key_id, "other than predictions"),
            json=None if has_table else limits,
        )
        if has_table:
            request.state.body, strip = body, partial(without_rows, body, limits)
            if len(body) > _INLINE_BYTES:
                body = await service.uploads.run(strip, len(body), caller.key_id)
            else:
                body = strip()
        parsed = cls(request.scope, request.receive)
        parsed._body = body
        if body:
            parsed._json = decode_json(body)
        return parsed
