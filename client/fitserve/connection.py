"""Requests to the API: their encoding, their errors, and which of them are sent again."""

import logging
import random
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path
from string import Formatter
from typing import IO, Any
from urllib.parse import quote
from uuid import uuid4

import httpx
import msgspec

from fitserve.defaults import default_key, default_url
from fitserve.errors import FitserveError, RateLimited, ServerError, Unreachable, error_of
from fitserve.progress import Listener, listener_for
from fitserve.results import Record
from fitserve.tables import to_json
from fitserve.transport import Pieces, Request, Transport

logger = logging.getLogger("fitserve.client")
type FilePath = str | Path
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_LONGEST_PAUSE_SECONDS = 60


class Connection:
    _transport_type: Callable[..., Transport]

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float | None = 600,
        retries: int = 3,
        progress: bool | Listener | None = None,
        **httpx_options: Any,
    ) -> None:
        """`url` and `key` default to FITSERVE_URL and FITSERVE_KEY, or to this machine's service.

        `timeout` bounds each wait for the network, and not a job. `progress` is a function of a
        stage and its share done, or whether to show a line. Default: in a terminal or a notebook.
        """
        self.url = (url or default_url()).rstrip("/")
        self._retries, self._progress = retries, listener_for(progress)
        headers = httpx.Headers(httpx_options.pop("headers", None))
        headers["Authorization"] = (
            f"Bearer {(default_key(self.url) if key is None else key).strip()}"
        )
        self._transport = self._transport_type(
            base_url=f"{self.url}/v1",
            headers=headers,
            timeout=httpx.Timeout(timeout, connect=5),
            **httpx_options,
        )

    async def _call(self, route: str, body: object = None, /, **params: Any) -> Any:
        """`route` is such as `GET models/{model}`. Params that it does not name are the query."""
        response = await self._send(route, params, None if body is None else to_json(body))
        return answer_of(response)

    async def _call_idempotent(self, route: str, body: object, /, **params: Any) -> Any:
        """For a route that takes an idempotency key, and so may be sent again."""
        headers = {"Idempotency-Key": uuid4().hex}
        return answer_of(await self._send(route, params, to_json(body), headers, is_safe=True))

    async def _all(self, route: str, /, limit: int | None = None, **params: Any) -> list[Any]:
        """The entries of every page, or the first `limit` of them."""
        entries: list[Any] = []
        cursor = None
        while True:
            size = limit and min(limit - len(entries), 1_000)
            page = await self._call(route, cursor=cursor, limit=size, **params)
            entries += page["items"]
            if (cursor := page["next"]) is None or len(entries) == limit:
                return entries

    async def _download(self, route: str, to: FilePath | IO[bytes], /, **params: Any) -> None:
        """A path is written atomically, through a temporary file beside it."""
        if not isinstance(to, str | Path):
            await self._send(route, params, sink=to, is_safe=False)
            return
        if Path(to).exists() and not Path(to).is_file():
            # A device or a pipe must not be replaced.
            with open(to, "wb") as device:
                await self._download(route, device, **params)
            return
        to = Path(to).resolve()
        partial = to.with_name(f"{to.name}.{uuid4().hex[:8]}.part")
        try:
            with partial.open("wb") as file:
                await self._download(route, file, **params)
            partial.replace(to)
        finally:
            partial.unlink(missing_ok=True)

    async def _send(
        self,
        route: str,
        params: dict[str, Any],
        content: bytes | Pieces | None = None,
        headers: dict[str, str] | None = None,
        *,
        is_safe: bool | None = None,
        sink: IO[bytes] | None = None,
    ) -> httpx.Response:
        """`is_safe` says that a second effect would do no harm. Default: for a GET."""
        method, template = route.split()
        request = Request(method, *_fill(template, params), headers or {}, content, sink)
        is_safe = method == "GET" if is_safe is None else is_safe
        for attempt in count():
            try:
                return await self._send_once(request)
            except FitserveError as error:
                pause = getattr(error, "retry_after", None) or 0.25 * 2**attempt
                may_repeat = had_no_effect(error) or (is_safe and is_transient(error))
                if not may_repeat or attempt >= self._retries or pause > _LONGEST_PAUSE_SECONDS:
                    raise
            # Jitter, so that clients that failed together do not retry together.
            await self._transport.sleep(pause + random.uniform(0, 0.25))
        raise AssertionError

    async def _send_once(self, request: Request) -> httpx.Response:
        try:
            response = await self._transport.send(request)
        except httpx.TransportError as error:
            code = "not_connected" if isinstance(error, _NOT_SENT) else "no_answer"
            detail = f"No answer from {self.url} ({str(error) or type(error).__name__})."
            raise Unreachable(code, detail) from error
        if not response.is_success:
            raise error_of(response)
        return response


def had_no_effect(error: FitserveError) -> bool:
    return error.code == "not_connected" or isinstance(error, RateLimited)


def is_transient(error: FitserveError) -> bool:
    is_gateway = isinstance(error, ServerError) and error.status in (502, 503, 504)
    return is_gateway or isinstance(error, Unreachable)


def answer_of(response: httpx.Response) -> Any:
    """The body's JSON, whose outer objects are records. Its warnings are logged."""
    if not response.content:
        return None
    answer = Record(msgspec.json.decode(response.content))
    if "items" in answer:
        answer["items"] = list(map(Record, answer["items"]))
    if response.request.method != "GET":
        warn(answer.get("warnings", ()))
    return answer


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        logger.warning("%s", warning)


def _fill(template: str, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The path, and the query."""
    names = [name for _, name, _, _ in Formatter().parse(template) if name]
    # A URL takes `..` for a step up, even as a user's id.
    steps = {x: quote(str(params[x]), safe="").replace(".", "%2E") for x in names}
    query = {name: x for name, x in params.items() if name not in names and x is not None}
    return template.format(**steps), query
