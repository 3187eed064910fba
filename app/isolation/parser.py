"""A parser process. It calls the functions that its `ParserPool` sends, one at a time.

Calls and results are pickled. They pass over a socket pair between our own two processes, and
hold users' bytes only as values.
"""

import os
import pickle
import socket
import sys
import threading
from collections.abc import Callable, Sized
from contextlib import suppress
from functools import cached_property
from io import BufferedIOBase
from pkgutil import resolve_name
from typing import Any

from app import logs
from app.db.database import Database
from app.errors import to_service_error
from app.isolation.oom import volunteer_for_oom_killer
from app.settings import Settings
from models.tables.files import LIMITS

#: Parsing more would hold an API process's GIL for too long.
SMALL_BYTES = 2 * 2**20


class NeedsParser(Exception):
    """The work must start again in a parser process."""


class _Process:
    #: None outside a parser process.
    settings: Settings | None = None

    @cached_property
    def database(self) -> Database:
        assert self.settings is not None
        return Database(self.settings)


_PROCESS = _Process()


def require_parser() -> None:
    """Call this before work whose cost is not bounded by the size of a small body."""
    if _PROCESS.settings is None:
        raise NeedsParser


def require_parser_if_large(body: Sized) -> None:
    if len(body) > SMALL_BYTES:
        require_parser()


def database() -> Database:
    return _PROCESS.database


def call_with_database(function: str, *arguments: object) -> Any:
    """`function` is `module:name`, so that an API process need not import it."""
    return resolve_name(function)(database(), *arguments)


def _exit_with_api() -> None:
    # The API process holds the other end, and never writes.
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def send(stream: BufferedIOBase, message: object) -> None:
    # Written to a stream, a large body is not copied.
    pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def _call(stream: BufferedIOBase) -> tuple[object, Exception | None]:
    work, log_context = pickle.load(stream)
    logs.context.set(log_context)
    try:
        return work(), None
    except MemoryError:
        return None, MemoryError()
    except Exception as error:
        return None, to_service_error(error)


def serve(connection: socket.socket, start_polars: Callable[[], None]) -> None:
    volunteer_for_oom_killer()
    with suppress(EOFError, ConnectionError), connection.makefile("rwb") as stream:
        settings, niceness = pickle.load(stream)
        _PROCESS.settings = settings
        LIMITS.set(settings.max_image_pixels, settings.max_audio_seconds)
        # On Linux this holds only for this thread, and for those that it starts.
        os.nice(niceness)
        threading.Thread(target=_exit_with_api, daemon=True).start()
        start_polars()
        send(stream, os.getpid())
        while True:
            send(stream, _call(stream))
