"""Read a request's body within its limit."""

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from app.access.principal import Principal
from app.errors import TooLarge
from app.service import Service
from models.parsing import decode_json

_TOKEN_BODY_BYTES = 256 * 1024


def body_limit(service: Service, principal: Principal) -> int:
    """Anyone may get hold of a token."""
    limit = service.settings.max_body_size
    return min(limit, _TOKEN_BODY_BYTES) if principal.token else limit


def limited(
    receive: Receive, headers: dict[bytes, bytes], limit: int, setting: str = "MAX_BODY_SIZE"
) -> Receive:
    """The body as it arrives, refused as soon as it is known to pass the limit."""
    received = 0

    def check(size: int) -> None:
        if size > limit:
            detail = f"The body is over the limit of {limit:,} bytes (FITSERVE_{setting})."
            raise TooLarge("too_large", detail)

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        check(received := received + len(message.get("body", b"")))
        return message

    check(int(headers.get(b"content-length", 0)))
    return counted


def limited_upload(request: Request, limit: int) -> Request:
    headers = dict(request.headers.raw)
    return Request(request.scope, limited(request.receive, headers, limit, "MAX_UPLOAD_SIZE"))


async def read_body(receive: Receive, headers: dict[bytes, bytes], limit: int) -> bytes:
    """For the fast path, which has no `Request`."""
    receive, pieces = limited(receive, headers, limit), []
    while (message := await receive())["type"] == "http.request":
        pieces.append(message["body"])
        if not message["more_body"]:
            return b"".join(pieces)
    raise ClientDisconnect


class JsonRequest(Request):
    """A body is JSON whatever its content type says, and is parsed as predict bodies are."""

    @classmethod
    async def read(cls, request: Request, limit: int) -> JsonRequest:
        headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        parsed = cls(request.scope, limited(request.receive, dict(headers), limit))
        if body := await parsed.body():
            parsed._json = decode_json(body)
        return parsed
