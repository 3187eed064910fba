"""Send what one pass of the event loop writes to a socket with one system call.

Uvicorn writes a response's head and body apart, and each write wakes the client.
"""

import asyncio
from typing import Any

#: A longer write goes out at once, so that the transport's flow control sees it.
_MOST_HELD_BYTES = 2**14
_pending: list[CoalescingTransport] = []


class CoalescingTransport:
    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._held = transport, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if len(self._held) + len(data) > _MOST_HELD_BYTES:
            self.flush()
            self._transport.write(data)
            return
        if not self._held:
            if not _pending:
                asyncio.get_running_loop().call_soon(_flush_pending)
            _pending.append(self)
        self._held += data

    def flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self._transport.write(held)

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def abort(self) -> None:
        self.flush()
        self._transport.abort()


def _flush_pending() -> None:
    transports = _pending.copy()
    _pending.clear()
    for transport in transports:
        transport.flush()
