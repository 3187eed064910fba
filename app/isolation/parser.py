"""A parser process. It calls the functions that its `ParserPool` sends, one at a time.

Calls and results are pickled. They pass over a socket pair between our own two processes, and
hold users' bytes only as values.
"""

import os
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Sized
from contextlib import suppress
from functools import cached_property
from typing import Any

from app import logs
from app.db.database import Database
from app.errors import explain
from app.isolation.oom import volunteer_for_oom_killer
from app.settings import Settings
from models.tables import images

#: Parsing more would hold an API process's interpreter for too long.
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


def _exit_with_parent() -> None:
    # The parent holds the other end, and never writes.
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main(descriptor: str, niceness: str) -> None:
    os.nice(int(niceness))
    # A signal to the whole process group is for the API process, which finishes its requests.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    volunteer_for_oom_killer()
    logs.set_up_logging()
    stream = socket.socket(fileno=int(descriptor)).makefile("rwb")

    def send(message: object) -> None:
        pickle.dump(message, stream, pickle.HIGHEST_PROTOCOL)
        stream.flush()

    def call() -> Any:
        work, log_context = pickle.load(stream)
        logs.context.set(log_context)
        try:
            return work(), None
        except MemoryError:
            return None, MemoryError()
        except Exception as error:
            return None, explain(error)

    with suppress(EOFError, ConnectionError):
        _PROCESS.settings = settings = pickle.load(stream)
        images.LIMITS.pixels = settings.max_image_pixels
        send("ready")
        while True:
            send(call())
    os._exit(0)
