"""Run quick work on the event loop and the rest on threads, judged by how long such work took."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

INLINE_SECONDS = 0.004
#: Where sizes are bytes of a body: what any call and each row add.
CALL_BYTES, ROW_BYTES = 2_000, 200
#: One slow run sends the next few of its kind to threads, even if they turn out to be quick.
_DECAY = 0.7
#: For predictions and lists alone. The default pool's threads wait for the database and the disk.
_THREADS = ThreadPoolExecutor((os.process_cpu_count() or 1) + 4, "predict")


class Scheduler:
    """Work has a `kind`, and a `size` that its time follows. That of size 0 is not recorded."""

    def __init__(self) -> None:
        self._seconds_per_unit: dict[object, float] = {}

    def is_quick(self, kind: object, size: int, seconds: float = INLINE_SECONDS) -> bool:
        return self._seconds_per_unit.get(kind, 1.0) * size < seconds

    def timed[Result](
        self,
        kind: object,
        size: int,
        work: Callable[[], Result],
        clock: Callable[[], float] = time.perf_counter,
    ) -> Result:
        """The default clock takes no system call. If it counts a wait, later runs correct that."""
        started = clock()
        result = work()
        if size:
            recent = self._seconds_per_unit.get(kind, 0.0) * _DECAY
            self._seconds_per_unit[kind] = max((clock() - started) / size, recent)
        return result

    async def run[Result](
        self,
        kind: object,
        size: int,
        work: Callable[[], Result],
        wait: Callable[[Awaitable[Result]], Awaitable[Result]] = lambda future: future,
        inline_seconds: float = INLINE_SECONDS,
    ) -> Result:
        """`wait` waits for the thread, where the work goes to one."""
        if self.is_quick(kind, size, inline_seconds):
            return self.timed(kind, size, work)
        future = _THREADS.submit(copy_context().run, self.timed, kind, size, work, time.thread_time)
        return await wait(asyncio.wrap_future(future))
