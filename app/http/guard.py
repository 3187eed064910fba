"""Every route names the role it needs, and is checked before its body is read."""

import base64
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from app.access import tokens
from app.access.keys import digest
from app.access.principal import Principal, Role
from app.errors import Forbidden, Unauthorized
from app.http.bodies import JsonRequest
from app.http.problems import PROBLEM, problem_response
from app.service import Service
from app.serving.directory import ModelDirectory


async def authenticate(
    service: Service, headers: dict[bytes, bytes], role: Role, model: str | None, takes_tokens: bool
) -> Principal:
    scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"bearer":
        secret = _basic_password(scheme, secret, role)
    directory, secret = service.directory, secret.strip()
    if (principal := _recognize(directory, secret)) is None:
        # Another process may have made the key a moment ago.
        await directory.refresh()
        if (principal := _recognize(directory, secret)) is None:
            raise Unauthorized("key_invalid", "The key is unknown or revoked.")
    # A token has the end and the rate of the key that minted it.
    key = directory.keys[principal.key_id]
    if key.expires_at is not None and key.expires_at <= time.time():
        raise Unauthorized("key_invalid", "The key has expired.")
    if key.requests_per_minute is not None:
        service.rates.spend(key.requests_per_minute, key.key_id)
    principal.require(role, model, takes_tokens)
    return principal


def _basic_password(scheme: bytes, credentials: bytes, role: Role) -> bytes:
    """MLflow's client can send a key only as the password in its URL.

    A browser may add a password to another site's requests, so none serves for a change.
    """
    if scheme.lower() == b"basic" and role == "predict":
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    raise Unauthorized("key_missing", "Send a key in the header `Authorization: Bearer KEY`.")


def _recognize(directory: ModelDirectory, secret: bytes) -> Principal | None:
    principal = directory.principals.get(digest(secret))
    if principal is None and secret.startswith(tokens.PREFIX):
        principal = tokens.verify(directory.token_secret, secret)
        return principal if principal.key_id in directory.keys else None
    return principal


class GuardedRoute(APIRoute):
    on_error = staticmethod(problem_response)

    def get_route_handler(self) -> Callable[[Request], Awaitable[Response]]:  # type: ignore[override]
        handler = super().get_route_handler()
        extra = self.openapi_extra or {}
        role, takes_tokens = extra["x-role"], extra["x-tokens"]

        async def guarded(request: Request) -> Response:
            service: Service = request.app.state.service
            try:
                if role != "open":
                    headers, model = dict(request.headers.raw), request.path_params.get("model")
                    principal = await authenticate(service, headers, role, model, takes_tokens)
                    request.state.principal = principal
                    if self.body_field is not None:
                        request = await JsonRequest.read(request, "x-table" in extra)
                return await handler(request)
            except Exception as error:
                return type(self).on_error(error)
            finally:
                # An idle connection keeps the state of its last request.
                request.state.body = None

        return guarded


def new_router(
    tag: str,
    prefix: str = "/v1",
    on_error: Callable[[Exception], Response] = problem_response,
    error_shape: type[BaseModel] | None = None,
) -> APIRouter:
    """Another protocol brings its own errors."""
    route_class = type("Route", (GuardedRoute,), {"on_error": staticmethod(on_error)})
    described = PROBLEM if error_shape is None else {"model": error_shape}
    responses: Any = {"4XX": described, "5XX": described}
    return APIRouter(prefix=prefix, tags=[tag], route_class=route_class, responses=responses)


async def not_limited(request: Request) -> None:
    if request.state.principal.models is not None:
        raise Forbidden("model_not_allowed", "This needs a key that is not limited to some models.")


def needs(role: Role | Literal["open"], tokens: bool = False, **openapi: Any) -> dict[str, Any]:
    """The `openapi_extra` of a route, from which its guard reads the role."""
    security: list[Any] = [] if role == "open" else [{"bearer": []}]
    return {"x-role": role, "x-tokens": tokens, "security": security, **openapi}


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _caller(request: Request) -> Principal:
    principal: Principal = request.state.principal
    return principal


CurrentService = Annotated[Service, Depends(_service)]
Caller = Annotated[Principal, Depends(_caller)]
