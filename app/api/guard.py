"""Every route names the role it needs, and is checked before its body is read."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Message, Receive

from app.access import tokens
from app.access.keys import digest
from app.access.principal import Principal, Role
from app.api.problems import problem_response
from app.errors import TooLarge, Unauthorized
from app.service import Service
from app.serving.directory import Directory
from models.features.inputs import decode_json

_TOKEN_BODY_BYTES = 256 * 1024


async def authenticate(service: Service, authorization: bytes) -> Principal:
    scheme, _, secret = authorization.partition(b" ")
    if scheme.lower() != b"bearer":
        raise Unauthorized("key_missing", "Send a key in the header `Authorization: Bearer KEY`.")
    directory, secret = service.directory, secret.strip()
    if (principal := _recognize(directory, secret)) is None:
        # Another process may have made the key a moment ago.
        await directory.refresh()
        if (principal := _recognize(directory, secret)) is None:
            raise Unauthorized("key_invalid", "The key is unknown or revoked.")
    return principal


def _recognize(directory: Directory, secret: bytes) -> Principal | None:
    principal = directory.principals.get(digest(secret))
    if principal is None and secret.startswith(tokens.PREFIX):
        principal = tokens.verify(directory.token_secret, secret)
        return principal if principal.key_id in directory.key_ids else None
    return principal


def body_limit(service: Service, principal: Principal) -> int:
    """Anyone may get hold of a token."""
    limit = service.settings.max_body_size
    return min(limit, _TOKEN_BODY_BYTES) if principal.token else limit


def too_large(limit: int, setting: str) -> TooLarge:
    return TooLarge("too_large", f"The body is over the limit of {limit:,} bytes ({setting}).")


def limited(request: Request, limit: int, setting: str) -> Receive:
    """The request's body as it arrives, refused as soon as it is known to pass the limit."""
    received = 0
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large(limit, setting)

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise too_large(limit, setting)
        return message

    return receive


class _JsonRequest(Request):
    """A body is JSON whatever its content type says, and is parsed as predict bodies are."""

    @classmethod
    async def read(cls, request: Request, limit: int) -> "_JsonRequest":
        headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        parsed = cls(request.scope, limited(request, limit, "FITSERVE_MAX_BODY_SIZE"))
        if body := await parsed.body():
            parsed._json = decode_json(body)
        return parsed


class GuardedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Awaitable[Response]]:  # type: ignore[override]
        handler = super().get_route_handler()
        role, takes_tokens = ((self.openapi_extra or {})[x] for x in ("x-role", "x-tokens"))

        async def guarded(request: Request) -> Response:
            service: Service = request.app.state.service
            try:
                if role != "open":
                    authorization = request.headers.get("authorization", "").encode("latin-1")
                    request.state.principal = principal = await authenticate(service, authorization)
                    principal.require(role, request.path_params.get("model"), takes_tokens)
                    if self.body_field is not None:
                        request = await _JsonRequest.read(request, body_limit(service, principal))
                return await handler(request)
            except Exception as error:
                return problem_response(error)

        return guarded


def new_router(tag: str, prefix: str = "/v1") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=GuardedRoute)


def needs(role: Role | Literal["open"], tokens: bool = False, **openapi: Any) -> dict[str, Any]:
    """The `openapi_extra` of a route, from which its guard reads the role."""
    return {
        "x-role": role,
        "x-tokens": tokens,
        "security": [] if role == "open" else [{"bearer": []}],
        **openapi,
    }


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _caller(request: Request) -> Principal:
    principal: Principal = request.state.principal
    return principal


TheService = Annotated[Service, Depends(_service)]
Caller = Annotated[Principal, Depends(_caller)]
