"""The routes on which latency counts, served ahead of FastAPI.

FastAPI's routing, dependencies and validation take longer than a whole prediction. These
routes are declared to it all the same, with the types that describe them in OpenAPI.
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from fastapi import APIRouter
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from app.access.principal import Principal, Role
from app.api.guard import authenticate, body_limit, needs, too_large
from app.api.problems import invalid_request, problem_response
from app.service import Service

JSON = b"application/json"
Query = TypeVar("Query", bound=BaseModel)


@dataclass(slots=True)
class Call:
    service: Service
    principal: Principal
    model: str
    query: bytes
    headers: dict[bytes, bytes]
    body: bytes


#: Returns the content type and the body.
Handler = Callable[[Call], Awaitable[tuple[bytes, bytes]]]


@dataclass(frozen=True, slots=True)
class FastRoute:
    method: str
    pattern: re.Pattern[str]
    role: Role
    takes_tokens: bool
    handler: Handler


def declare(
    router: APIRouter,
    method: str,
    path: str,
    role: Role,
    handler: Handler,
    signature: Callable[..., Any],
    openapi: dict[str, Any] | None = None,
    tokens: bool = False,
    **options: Any,
) -> FastRoute:
    """`signature` is never called: its parameters and docstring describe the route."""
    extra = needs(role, tokens, **(openapi or {}))
    router.add_api_route(path, signature, methods=[method], openapi_extra=extra, **options)
    pattern = re.compile((router.prefix + path).replace("{model}", "([^/]+)"))
    return FastRoute(method, pattern, role, tokens, handler)


def parse_query(shape: type[Query], query: bytes, lists: tuple[str, ...] = ()) -> Query:
    values: dict[str, Any] = {}
    for name, value in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
        if name in lists:
            values.setdefault(name, []).append(value)
        else:
            values[name] = value
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


class FastLane:
    def __init__(self, rest: ASGIApp, service: Service, routes: list[FastRoute]) -> None:
        self._rest, self._service = rest, service

        @lru_cache(maxsize=4096)
        def match(method: str, path: str) -> tuple[FastRoute, str] | None:
            for route in routes:
                if route.method == method and (found := route.pattern.fullmatch(path)):
                    return route, found[1]
            return None

        self._match = match

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        short = scope["type"] == "http" and len(scope["path"]) < 200
        if not (short and (found := self._match(scope["method"], scope["path"]))):
            await self._rest(scope, receive, send)
            return
        route, model = found
        try:
            headers = dict(scope["headers"])
            principal = await authenticate(self._service, headers.get(b"authorization", b""))
            principal.require(route.role, model, route.takes_tokens)
            limit = body_limit(self._service, principal)
            body = await self._read(receive, headers, limit) if route.method != "GET" else b""
            call = Call(self._service, principal, model, scope["query_string"], headers, body)
            content_type, answer = await route.handler(call)
        except Exception as error:
            await problem_response(error)(scope, receive, send)
            return
        described = [(b"content-type", content_type), (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": 200, "headers": described})
        await send({"type": "http.response.body", "body": answer})

    async def _read(self, receive: Receive, headers: dict[bytes, bytes], limit: int) -> bytes:
        pieces, size = [], 0
        declared = int(headers.get(b"content-length", 0))
        while declared <= limit >= size:
            message = await receive()
            if message["type"] != "http.request":
                raise ClientDisconnect
            pieces.append(message["body"])
            size += len(message["body"])
            if not message["more_body"] and size <= limit:
                return b"".join(pieces)
        raise too_large(limit, "FITSERVE_MAX_BODY_SIZE")
