"""Give each request an id, then count and log it."""

import logging
import re
import secrets
from itertools import count
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import logs
from app.errors import logger
from app.operations.metrics import request_timer

_GIVEN_ID = re.compile(rb"[\w.:-]{1,100}")
_PROBES = frozenset({"/healthz", "/readyz", "/metrics", "/v2/health/live", "/v2/health/ready"})


class RequestIds:
    def __init__(self) -> None:
        self._prefix, self._numbers = secrets.token_hex(5).encode(), count(1)

    def begin(self, given: bytes | None) -> bytes:
        """A caller's own id is kept, so that logs join up across services."""
        if given is None or not _GIVEN_ID.fullmatch(given):
            given = b"%b-%x" % (self._prefix, next(self._numbers))
        logs.context.set({"request_id": given.decode()})
        return given


def record(
    method: str,
    route: str,
    status: int,
    started: float,
    model: str,
    version: int | None,
    quiet: bool,
) -> None:
    """The route's template is logged, not its path or query, which can hold a user's id."""
    seconds = perf_counter() - started
    request_timer(route, status, model if version else "", version).observe(seconds)
    if status >= 400 or not quiet:
        fields = {"route": f"{method} {route}", "status": status, "ms": round(seconds * 1000, 1)}
        level = logging.WARNING if status >= 500 else logging.INFO
        logger.log(level, "request", extra={"fields": fields | ({"model": model} if model else {})})


class LoggingMiddleware:
    """For the routes that FastAPI serves. The fast path does the same without the wrapping."""

    def __init__(self, api: ASGIApp, ids: RequestIds) -> None:
        self._api, self._ids = api, ids

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._api(scope, receive, send)
            return
        started = perf_counter()
        request_id = self._ids.begin(dict(scope["headers"]).get(b"x-request-id"))

        async def observed_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id)]
                route = getattr(scope.get("route"), "path", "other")
                model = scope.get("path_params", {}).get("model", "")[:100]
                reads = scope["method"] == "GET" and not route.startswith("/v1/datasets")
                quiet = reads or route in _PROBES
                record(scope["method"], route, message["status"], started, model, None, quiet)
            await send(message)

        await self._api(scope, receive, observed_send)
