"""The routes on which latency counts, served ahead of FastAPI.

FastAPI's routing, dependencies and validation take longer than a whole prediction. These
routes are declared to it all the same, with the types that describe them in OpenAPI.
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import lru_cache
from time import perf_counter
from typing import Any
from urllib.parse import parse_qsl

from fastapi import APIRouter
from pydantic import BaseModel, ValidationError
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from app.access.principal import Principal, Role
from app.http.bodies import body_limit, read_body
from app.http.guard import authenticate, needs
from app.http.observe import LoggingMiddleware, RequestIds, record
from app.http.problems import invalid_request, problem_response
from app.service import Service
from app.serving.formats import json_limits
from models.parsing import decode_json

JSON = b"application/json"


@dataclass(slots=True)
class FastRequest:
    """A request on the fast path."""

    service: Service
    principal: Principal
    model: str
    #: The version in the path, for routes that have one.
    named_version: str | None
    query: bytes
    headers: dict[bytes, bytes]
    body: bytes
    receive: Receive
    #: Filled in by the handler: the version that answered, and headers for the answer.
    version: int | None = None
    answer_headers: tuple[tuple[bytes, bytes], ...] = ()

    @property
    def content_type(self) -> str:
        return self.headers.get(b"content-type", b"").decode("latin-1").lower()


#: Returns the content type and the body.
Handler = Callable[[FastRequest], Awaitable[tuple[bytes, bytes]]]


@dataclass(frozen=True, slots=True)
class FastRoute:
    method: str
    path: str
    role: Role
    handler: Handler
    takes_tokens: bool = False
    #: Other protocols have error bodies of their own.
    on_error: Callable[[Exception], Response] = problem_response
    #: The body has rows to predict, which its reader bounds. Any other is measured as JSON.
    has_table: bool = False

    def declared(
        self,
        router: APIRouter,
        signature: Callable[..., Any],
        openapi: dict[str, Any] | None = None,
        **options: Any,
    ) -> FastRoute:
        """`signature` is never called: its parameters and docstring describe the route."""
        extra = needs(self.role, self.takes_tokens, **(openapi or {}))
        path = self.path.removeprefix(router.prefix)
        router.add_api_route(path, signature, methods=[self.method], openapi_extra=extra, **options)
        return self


def parse_query[Shape: BaseModel](
    shape: type[Shape], query: bytes, lists: tuple[str, ...] = ()
) -> Shape:
    values: dict[str, Any] = {}
    for name, value in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
        if name in lists:
            values.setdefault(name, []).append(value)
        else:
            values[name] = value
    return _validated(shape, values)


def parse_body[Shape: BaseModel](shape: type[Shape], body: bytes) -> Shape:
    return _validated(shape, decode_json(body))


def _validated[Shape: BaseModel](shape: type[Shape], values: object) -> Shape:
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


class FastPath:
    def __init__(self, api: ASGIApp, service: Service, routes: list[FastRoute]) -> None:
        self._ids, self._service = RequestIds(), service
        self._rest = LoggingMiddleware(api, self._ids)
        self._json = json_limits(service.settings)
        self._quiet = not service.settings.log_predictions
        patterns = [(x, re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", x.path))) for x in routes]

        def match(method: str, path: str) -> tuple[FastRoute, str, str | None] | None:
            for route, pattern in patterns:
                if route.method == method and (found := pattern.fullmatch(path)):
                    return route, found["model"][:101], found.groupdict().get("version")
            return None

        self._match, self._remembered = match, lru_cache(maxsize=4096)(match)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = None
        if scope["type"] == "http":
            match = self._remembered if len(scope["path"]) < 300 else self._match
            found = match(scope["method"], scope["path"])
        if found is None:
            await self._rest(scope, receive, send)
            return
        (route, model, version), service, request = found, self._service, None
        started, headers = perf_counter(), dict(scope["headers"])
        request_id = self._ids.begin(headers.get(b"x-request-id"))
        try:
            principal = await authenticate(service, headers, route.role, model, route.takes_tokens)
            body = b""
            if route.method != "GET":
                limit, json = (
                    body_limit(service, principal),
                    None if route.has_table else self._json,
                )
                body = await read_body(receive, headers, limit, queue=principal.key_id, json=json)
            query = scope["query_string"]
            request = FastRequest(service, principal, model, version, query, headers, body, receive)
            content_type, answer = await route.handler(request)
            status = 200
            described = [(b"content-type", content_type), (b"content-length", b"%d" % len(answer))]
            described += request.answer_headers
        except Exception as error:
            refusal = route.on_error(error)
            status = refusal.status_code
            described = refusal.raw_headers
            answer = bytes(refusal.body)
        described.append((b"x-request-id", request_id))
        await send({"type": "http.response.start", "status": status, "headers": described})
        await send({"type": "http.response.body", "body": answer})
        answered_by = request.version if request else None
        record(route.method, route.path, status, started, model, answered_by, self._quiet)
