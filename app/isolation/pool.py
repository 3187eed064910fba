"""An API process's handle on its parser processes: it starts, watches and replaces them."""

import asyncio
import contextvars
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from math import inf
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import psutil

from app import logs
from app.errors import Invalid, ServiceError, TooLarge
from app.isolation.parser import SMALL_BYTES
from app.settings import Settings

_MIB = 2**20
#: For each so many bytes of input, a cap is granted once more.
_BYTES_PER_MEMORY_CAP, _BYTES_PER_TIME_CAP = 64 * _MIB, 4 * _MIB
_WATCH_SECONDS = 0.02
#: Work that nobody waits for may go on this long, as a new process would cost more.
_ABANDONED_SECONDS = 0.5
_IDLE_SECONDS = 300
#: Allocators keep what they have freed, so a process that has grown to this is replaced.
_KEPT_BYTES = 600 * _MIB
# -P: a user's own `app` or `models` folder must not come first on the path.
_COMMAND = ("-P", "-c", "import sys, app.isolation.parser as x; x.main(*sys.argv[1:])")
_MEMORY_REMEDY = (
    "Look for a stray cell far outside a sheet's table, or a long value that is repeated. CSV and "
    "JSON Lines need the least memory, and FITSERVE_PARSE_MEMORY raises the limit."
)


@cache
def _machine_memory() -> int:
    """In a container, that of the container."""
    with suppress(OSError, ValueError):
        return int(Path("/sys/fs/cgroup/memory.max").read_text())
    return psutil.virtual_memory().total


@dataclass
class _Caps:
    memory: int
    seconds: float
    #: When the caller went away.
    abandoned_at: float = inf

    @classmethod
    def for_size(cls, settings: Settings, size: int) -> _Caps:
        more = min(settings.parse_memory * size // _BYTES_PER_MEMORY_CAP, _machine_memory() // 2)
        seconds = settings.parse_timeout_seconds * (1 + size / _BYTES_PER_TIME_CAP)
        return cls(settings.parse_memory + more, seconds)


def _out_of_memory(cause: str) -> TooLarge:
    return TooLarge("too_large", f"Reading this {cause}. {_MEMORY_REMEDY}")


class _Parser:
    """One process. Its methods block."""

    def __init__(self, settings: Settings, niceness: int) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, *_COMMAND, str(theirs.fileno()), str(niceness)],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
            )
        self._socket.settimeout(settings.parse_timeout_seconds + 30)
        self._stream, self._usage = self._socket.makefile("rwb"), psutil.Process(self._process.pid)
        self.last_used = time.monotonic()
        try:
            self._send(settings)
            pickle.load(self._stream)
        except EOFError, OSError:
            self.stop()
            detail = "A parser process failed to start. The log has more."
            raise ServiceError("internal_error", detail) from None

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def memory(self) -> int:
        """Without the files that it has mapped."""
        with suppress(psutil.Error):
            usage = self._usage.memory_info()
            return int(usage.rss - getattr(usage, "shared", 0))
        return 0

    def call(self, work: Callable[[], Any], caps: _Caps) -> Any:
        try:
            self._send((work, logs.context.get()))
            self._watch(caps)
            result, error = pickle.load(self._stream)
        except EOFError, OSError, pickle.UnpicklingError:
            raise _death(self.stop()) from None
        except BaseException:
            self.stop()
            raise
        self.last_used = time.monotonic()
        if isinstance(error, MemoryError):
            self.stop()
            raise _out_of_memory("needs more memory than there is")
        if error is not None:
            raise error
        return result

    def _send(self, message: object) -> None:
        # Written to a stream, a large body is not copied.
        pickle.dump(message, self._stream, pickle.HIGHEST_PROTOCOL)
        self._stream.flush()

    def _watch(self, caps: _Caps) -> None:
        """Resident memory is watched. A limit on address space would count what allocators only
        reserve, which is gigabytes."""
        started = time.monotonic()
        while not wait([self._socket], _WATCH_SECONDS):
            if self.memory() > caps.memory:
                raise _out_of_memory(f"takes over {caps.memory // _MIB:,} MiB of memory")
            if time.monotonic() - started > caps.seconds:
                raise TooLarge(
                    "too_slow",
                    f"Reading this takes over {caps.seconds:,.0f} seconds. Send less at once, or "
                    "raise FITSERVE_PARSE_TIMEOUT_SECONDS.",
                )
            if time.monotonic() - caps.abandoned_at > _ABANDONED_SECONDS:
                raise Invalid("abandoned", "The caller has left.")

    def stop(self) -> int:
        """Returns the exit code."""
        with suppress(OSError), self._process, self._socket, self._stream:
            self._process.kill()
        return self._process.wait()


def _death(exit_code: int) -> ServiceError:
    # Rust aborts where it is refused memory, and Linux kills where it has promised too much.
    if exit_code in (-signal.SIGABRT, -signal.SIGKILL):
        return _out_of_memory(
            f"ended with {signal.Signals(-exit_code).name}, most likely for lack of memory"
        )
    detail = f"Reading this crashed its parser (exit code {exit_code}). It is probably damaged."
    return Invalid("unreadable_file", detail)


class ParserPool:
    """Large and small inputs have a lane each, so that a small one never waits for a large one."""

    def __init__(self, settings: Settings, niceness: int) -> None:
        self._settings, self._niceness = settings, niceness
        self._slots = max(2, (os.process_cpu_count() or 1) // 2)
        self._threads = ThreadPoolExecutor(2 * self._slots, "parser")
        self._idle: deque[_Parser] = deque()
        self._lanes: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()

    async def run[Result](self, work: Callable[[], Result], size: int, caller: str) -> Result:
        """`work` must pickle. Its caps follow `size`. If this is cancelled, the work is stopped."""
        caps, is_large = _Caps.for_size(self._settings, size), size > SMALL_BYTES
        # A caller queues behind itself first, so another waits for one round at most.
        async with self._lane((is_large, caller)), self._lane(is_large):
            context = contextvars.copy_context()
            call = self._threads.submit(context.run, self._call, work, caps)
            done = asyncio.wrap_future(call)
            try:
                result: Result = await asyncio.shield(done)
            except asyncio.CancelledError:
                caps.abandoned_at = time.monotonic()
                await asyncio.gather(done, return_exceptions=True)
                raise
        return result

    def _lane(self, name: object) -> asyncio.Semaphore:
        return self._lanes.setdefault(name, asyncio.Semaphore(self._slots))

    def _call(self, work: Callable[[], Any], caps: _Caps) -> Any:
        parser = self._take()
        try:
            return parser.call(work, caps)
        finally:
            if parser.is_alive and parser.memory() < min(_KEPT_BYTES, self._settings.parse_memory):
                self._idle.append(parser)
            else:
                parser.stop()

    def _take(self) -> _Parser:
        with suppress(IndexError):
            while not (parser := self._idle.pop()).is_alive:
                parser.stop()
            return parser
        return _Parser(self._settings, self._niceness)

    def retire_idle(self, keep: int = 0) -> None:
        """Blocks."""
        with suppress(IndexError):
            while len(self._idle) > keep:
                parser = self._idle.popleft()
                if time.monotonic() - parser.last_used < _IDLE_SECONDS:
                    self._idle.appendleft(parser)
                    return
                parser.stop()
