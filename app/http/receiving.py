"""Receive a request's body within its limit, and undo its `Content-Encoding`."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from compression import zstd
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from app.errors import Invalid, TooLarge, UnknownEncoding
from models.errors import quote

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
#: From the bytes received so far to their limit once unpacked, and its setting.
type _UnpackedLimit = Callable[[int], tuple[int, str]]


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
