"""Everything that waits, once blocking and once on asyncio. The rest is written once, above it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any, Protocol

import httpx

#: Pieces of a large body. A retry calls it again.
type Pieces = Callable[[], Iterator[bytes]]


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    params: dict[str, Any]
    headers: dict[str, str]
    content: bytes | Pieces | None = None
    #: Takes a successful answer's body, in place of memory.
    sink: IO[bytes] | None = None

    def arguments(self, stream: Callable[[Iterator[bytes]], object]) -> dict[str, Any]:
        content = stream(self.content()) if callable(self.content) else self.content
        fields = {"params": self.params, "headers": self.headers, "content": content}
        return {"method": self.method, "url": self.path, **fields}


class Transport(Protocol):
    async def send(self, request: Request) -> httpx.Response: ...

    async def sleep(self, seconds: float) -> None: ...

    async def compute[T](self, work: Callable[[], T]) -> T:
        """For work that would hold up an event loop."""

    async def close(self) -> None: ...


class BlockingTransport:
    """Its coroutines never suspend, so they run without an event loop, and inside a notebook's."""

    def __init__(self, **options: Any) -> None:
        self._http = httpx.Client(**options)

    async def send(self, request: Request) -> httpx.Response:
        with self._http.stream(**request.arguments(iter)) as response:
            if request.sink and response.is_success:
                request.sink.writelines(response.iter_bytes())
            else:
                response.read()
        return response

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def compute[T](self, work: Callable[[], T]) -> T:
        return work()

    async def close(self) -> None:
        self._http.close()


class AsyncioTransport:
    def __init__(self, **options: Any) -> None:
        self._http = httpx.AsyncClient(**options)

    async def send(self, request: Request) -> httpx.Response:
        async with self._http.stream(**request.arguments(_on_a_thread)) as response:
            if request.sink and response.is_success:
                async for piece in response.aiter_bytes():
                    request.sink.write(piece)
            else:
                await response.aread()
        return response

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def compute[T](self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)

    async def close(self) -> None:
        await self._http.aclose()


async def _on_a_thread(pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
    while piece := await asyncio.to_thread(next, pieces, b""):
        yield piece
