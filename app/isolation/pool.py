"""Parser processes for one purpose, and the queue for them."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any
from weakref import WeakValueDictionary

from app.isolation.caps import Caps
from app.isolation.launcher import Parser, ParserLauncher
from app.isolation.parser import SMALL_BYTES

#: Parsers that one caller may use at once. A lane has one more, so that no caller fills it.
_SLOTS = max(2, (os.process_cpu_count() or 1) // 2)
_IDLE_SECONDS = 60
#: Allocators keep what they have freed, so a process that has grown to this is replaced.
_KEPT_BYTES = 400 * 2**20


class _Lane:
    def __init__(self, launcher: ParserLauncher, niceness: int) -> None:
        self._launcher, self._niceness = launcher, niceness
        self._threads = ThreadPoolExecutor(_SLOTS + 1, "parser")
        self._idle: deque[Parser] = deque()
        self._caller_slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def run(self, work: Callable[[], Any], caps: Caps, caller: str) -> Any:
        # A caller queues behind itself first, so that another waits for one round at most.
        async with self._caller_slots.setdefault(caller, asyncio.Semaphore(_SLOTS)):
            call = self._threads.submit(copy_context().run, self._call, work, caps)
            done = asyncio.wrap_future(call)
            try:
                await asyncio.wait([done])
            except asyncio.CancelledError:
                caps.is_abandoned = True
                call.cancel()
                await asyncio.gather(done, return_exceptions=True)
                raise
        return done.result()

    def _call(self, work: Callable[[], Any], caps: Caps) -> Any:
        parser = self._take()
        try:
            return parser.call(work, caps)
        finally:
            if parser.is_alive and parser.memory() < min(_KEPT_BYTES, caps.memory // 2):
                self._idle.append(parser)
            else:
                parser.stop()

    def _take(self) -> Parser:
        with suppress(IndexError):
            while not (parser := self._idle.pop()).is_alive:
                parser.stop()
            return parser
        return self._launcher.start(self._niceness)

    def retire_idle(self) -> None:
        with suppress(IndexError):
            while time.monotonic() - (parser := self._idle.popleft()).last_used > _IDLE_SECONDS:
                parser.stop()
            self._idle.appendleft(parser)


class ParserPool:
    """Large inputs have a lane of their own, at a lower priority, so that small ones pass them."""

    def __init__(self, launcher: ParserLauncher) -> None:
        self._settings, self.preload = launcher.settings, launcher.preload
        self._small, self._large = _Lane(launcher, niceness=0), _Lane(launcher, niceness=10)

    async def run[Result](self, work: Callable[[], Result], size: int, caller: str) -> Result:
        """`work` must pickle. Its caps follow `size`. If this is cancelled, the work is stopped."""
        lane = self._large if size > SMALL_BYTES else self._small
        result: Result = await lane.run(work, Caps.for_size(self._settings, size), caller)
        return result

    def retire_idle(self) -> None:
        self._small.retire_idle()
        self._large.retire_idle()
