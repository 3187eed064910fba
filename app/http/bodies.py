"""Read a request's body within its limit, and undo its `Content-Encoding`."""

import asyncio
import io
import os
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from compression import zstd
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, cast
from weakref import WeakValueDictionary

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from app.access.principal import Principal
from app.datasets.parsing import without_rows
from app.errors import Invalid, TooLarge, UnknownEncoding
from app.isolation.parser import SMALL_BYTES
from app.service import Service
from app.serving.formats import json_limits
from app.settings import Settings
from models.errors import quote
from models.json_size import JsonLimits, JsonMeter
from models.parsing import decode_json

_TOKEN_BODY_BYTES = 256 * 1024
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": partial(zlib.decompressobj, zlib.MAX_WBITS + 16),
    "deflate": zlib.decompressobj,
    "zstd": zstd.ZstdDecompressor,
}
ENCODINGS = ", ".join(_DECOMPRESSORS)
#: The most that one step of decompression takes in and gives out, as it holds up the event loop.
_STEP_INPUT_BYTES, _STEP_OUTPUT_BYTES = 64 * 1024, 256 * 1024
#: A larger compressed body waits on disk.
_SPOOL_BYTES = 8 * 2**20
_WRITE_BYTES, _INLINE_BYTES = 2**20, 2**18
#: How many large bodies in one queue are in memory at once. The others wait unread.
_LARGE_BODIES = max(4, (os.process_cpu_count() or 1) // 2)
_TURNS: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()
_HELD: dict[object, asyncio.Semaphore] = {}
#: From the bytes received so far to their limit once unpacked, and its setting.
type _UnpackedLimit = Callable[[int], tuple[int, str]]


def body_limit(service: Service, principal: Principal) -> int:
    """Anyone may get hold of a token."""
    limit = service.settings.max_body_size
    return min(limit, _TOKEN_BODY_BYTES) if principal.token else limit


def _too_large(verb: str, limit: int, setting: str) -> TooLarge:
    detail = f"The body {verb} over the limit of {limit:,} bytes (FITSERVE_{setting})."
    return TooLarge("too_large", detail)


def limited(
    receive: Receive,
    headers: dict[bytes, bytes],
    limit: int,
    setting: str = "MAX_BODY_SIZE",
    unpacked_limit: _UnpackedLimit | None = None,
) -> Receive:
    """The decompressed body, refused as soon as it is known to pass the limit.

    The limit holds before and after decompression, unless `unpacked_limit` names another.
    """
    received = 0

    def check(size: int) -> None:
        if size > limit:
            raise _too_large("is", limit, setting)

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        check(received := received + len(message.get("body", b"")))
        return message

    check(int(headers.get(b"content-length", 0)))
    if b"content-encoding" not in headers or not (encoding := _encoding(headers)):
        return counted
    is_form = headers.get(b"content-type", b"").lower().startswith(b"multipart/form-data")
    messages = _decompressed(
        counted, encoding, is_form, unpacked_limit or (lambda _: (limit, setting))
    )
    return partial(anext, messages)


def _encoding(headers: dict[bytes, bytes]) -> str:
    """Empty for a body that is not compressed."""
    names = map(str.strip, headers[b"content-encoding"].decode("latin-1").lower().split(","))
    encoding = ", ".join(name for name in names if name not in ("", "identity"))
    if encoding == "x-gzip":
        return "gzip"
    if encoding and encoding not in _DECOMPRESSORS:
        detail = f"`Content-Encoding` takes one of {ENCODINGS}, not {quote(encoding)}."
        raise UnknownEncoding("unknown_encoding", detail)
    return encoding


async def _decompressed(
    receive: Receive, encoding: str, is_form: bool, limit_for: _UnpackedLimit
) -> AsyncIterator[Message]:
    """Decompresses twice, first keeping nothing, so that a body past the limit takes no room."""
    message = await receive()
    while message.get("more_body") and not message["body"]:
        message = await receive()
    if is_form and encoding == "gzip" and message.get("body", b"").startswith(b"-"):
        # The form begins with its boundary, so the header describes the gzip file inside it.
        while True:
            yield message
            message = await receive()
    with SpooledTemporaryFile(_SPOOL_BYTES) as compressed:
        decompressor, size = _Decompressor(encoding), 0
        while True:
            if message["type"] != "http.request":
                raise ClientDisconnect
            compressed.write(message["body"])
            limit, setting = limit_for(compressed.tell())
            for piece in decompressor.feed(message["body"]):
                if (size := size + len(piece)) > limit:
                    raise _too_large("unpacks to", limit, setting)
                await asyncio.sleep(0)
            if not message["more_body"]:
                break
            message = await receive()
        decompressor.finish()
        compressed.seek(0)
        while data := compressed.read(_STEP_INPUT_BYTES):
            for piece in decompressor.feed(data):
                yield {"type": "http.request", "body": piece, "more_body": True}
                await asyncio.sleep(0)
    yield {"type": "http.request", "body": b"", "more_body": False}
    while True:
        yield await receive()


class _Decompressor:
    """Reads any number of compressed streams in a row, as `cat a.gz b.gz` makes them."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        #: None between streams.
        self._stream: Any = None

    def feed(self, received: bytes) -> Iterator[bytes]:
        for start in range(0, len(received), _STEP_INPUT_BYTES):
            data, has_output = received[start : start + _STEP_INPUT_BYTES], False
            while data or has_output:
                stream = self._stream or _DECOMPRESSORS[self._encoding]()
                try:
                    piece = stream.decompress(data, _STEP_OUTPUT_BYTES)
                except (zlib.error, zstd.ZstdError) as error:
                    cause = str(error).rpartition(": ")[2]
                    raise self._unreadable(f"damaged, or not {self._encoding}: {cause}") from None
                # zlib hands back the input that it has not reached, and zstd keeps it.
                data = stream.unused_data if stream.eof else getattr(stream, "unconsumed_tail", b"")
                has_output = len(piece) == _STEP_OUTPUT_BYTES and not stream.eof
                self._stream = None if stream.eof else stream
                yield piece

    def finish(self) -> None:
        if self._stream is not None:
            raise self._unreadable("cut short")

    def _unreadable(self, fault: str) -> Invalid:
        detail = f"`Content-Encoding` is {self._encoding}, but the body is {fault}."
        return Invalid("unreadable_body", detail)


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
