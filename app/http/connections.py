"""Uvicorn's HTTP connection, with bounds on what a client may hold: time, memory and sockets."""

import asyncio
import fcntl
import resource
import termios
import time
from collections.abc import Collection
from contextlib import suppress
from http import HTTPStatus
from typing import Any, cast

from starlette.exceptions import HTTPException
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.http.coalescing import CoalescingTransport
from app.http.problems import problem_response

#: The parser takes no longer URL.
_MOST_URL_BYTES = 2**16 - 1
_MOST_HEAD_BYTES = 2**17
#: Less than this within the timeout counts as nothing, or a byte at a time would hold a socket.
_PROGRESS_BYTES = 1024
_WANTED_FILES = 2**16
#: A client that has stopped sending then counts as gone, so that long work for it is stopped.
_HALF_CLOSED_SECONDS = 0.1


def raise_file_limit() -> int:
    """Returns how many connections the limit has room for, beside all other files."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _WANTED_FILES:
        wanted = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_FILES)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
    return (soft if soft > 0 else _WANTED_FILES) * 2 // 3


class Connection(HttpToolsProtocol):
    most_connections = _WANTED_FILES

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, CoalescingTransport(transport)))
        self._received = self._outside_body = self._requests = 0
        self._served: Any = None
        self._is_between_requests = False
        self._progress: object = None
        self._progress_at = time.monotonic()
        if len(self.connections) > self.most_connections:
            self._make_room()

    def data_received(self, data: bytes | memoryview) -> None:
        self._is_between_requests = False
        self._received += len(data)
        self._outside_body += len(data)
        super().data_received(data)
        # The parser itself would gather headers without end.
        if self._outside_body > _MOST_HEAD_BYTES and not self.transport.is_closing():
            self._refuse(
                431, f"The URL and headers are over the limit of {_MOST_HEAD_BYTES:,} bytes."
            )

    def _start_asgi_task(self, cycle: Any, app: Any) -> None:
        self._served = cycle
        self._requests += 1
        super()._start_asgi_task(cycle, app)

    def connection_lost(self, exc: Exception | None) -> None:
        # Of requests sent without waiting for answers, uvicorn tells only the last.
        if self._served is not None and self._served is not self.cycle:
            self._served.disconnected = True
            self._served.message_event.set()
        super().connection_lost(exc)

    def eof_received(self) -> bool:  # type: ignore[override]
        """A client may shut its sending side after a request, and still get a quick answer."""
        is_serving = self.cycle is not None and not self.cycle.response_complete
        self.loop.call_later(_HALF_CLOSED_SECONDS * is_serving, self.transport.close)
        return True

    def on_body(self, body: bytes) -> None:
        self._outside_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._outside_body = 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if self.pipeline or self.transport.is_closing():
            super().on_response_complete()
        else:
            # Without uvicorn's timer for each request, as `drop_if_stalled` ends idle connections.
            self._is_between_requests = True
            self.flow.resume_reading()

    def resume_writing(self) -> None:
        self._progress = None
        super().resume_writing()

    def send_400_response(self, msg: str) -> None:
        if len(getattr(self, "url", b"")) > _MOST_URL_BYTES:
            self._refuse(414, f"The URL is over the limit of {_MOST_URL_BYTES:,} bytes.")
        else:
            self._refuse(400, "This is not a valid HTTP request.")

    def _refuse(self, status: int, detail: str) -> None:
        answer = problem_response(HTTPException(status, detail, {"Connection": "close"}))
        head = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode()]
        head += [b"%b: %b" % header for header in answer.raw_headers]
        self.transport.write(b"\r\n".join([*head, b"", bytes(answer.body)]))
        self.transport.close()

    @property
    def _waits_for_client(self) -> bool:
        """To send a request, or to take an answer."""
        if self.transport.get_write_buffer_size():
            return True
        cycle: Any = self.cycle
        if cycle is None or cycle.response_complete:
            return True
        return bool(
            cycle.more_body and not (self.flow.read_paused or cycle.waiting_for_100_continue)
        )

    def _unsent_in_kernel(self) -> bytes | None:
        """Its buffer takes megabytes, so a slow reader's progress shows only here."""
        with suppress(OSError, ValueError):
            descriptor = self.transport.get_extra_info("socket").fileno()
            return fcntl.ioctl(descriptor, termios.TIOCOUTQ, bytes(4))
        return None

    def drop_if_stalled(self, now: float, seconds: float) -> None:
        """Called twice a second, which spares each request a timer of its own."""
        unsent = self.transport.get_write_buffer_size()
        in_kernel = unsent and self._unsent_in_kernel()
        progress = self._received // _PROGRESS_BYTES, unsent, in_kernel, self._requests
        if progress != self._progress or not self._waits_for_client:
            self._progress, self._progress_at = progress, now
        elif self._is_between_requests and not unsent:
            if now - self._progress_at > self.timeout_keep_alive:
                self.transport.close()
        elif now - self._progress_at > seconds:
            self.transport.abort()

    def _make_room(self) -> None:
        """Those that never sent a request go first, and those that are being served stay."""
        others: Collection[Any] = self.connections
        waiting = [x for x in others if x._waits_for_client]
        waiting.sort(key=lambda x: (x is self, x.cycle is not None, x._progress_at))
        for connection in waiting[: max(1, min(len(waiting) - 1, len(others) // 10))]:
            self.connections.discard(connection)
            connection.transport.abort()
