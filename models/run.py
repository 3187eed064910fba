"""How a fit runs, as opposed to what it learns: seed, threads and where progress goes."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Run:
    seed: int = 0
    threads: int = 1
    listener: Callable[[dict[str, Any]], None] | None = None
    stage: str = "fit"
    span: tuple[float, float] = (0.0, 1.0)
    #: When the job began, on the monotonic clock.
    started: float = field(default_factory=time.monotonic)
    #: How many fits on nearly all rows will follow, for a family that keeps to a budget.
    refits: int = 1
    #: Says when a fit that stops early should settle for its best step so far.
    should_finish: Callable[[], bool] = lambda: False

    def within(self, start: float, end: float, stage: str | None = None) -> Run:
        """A run for one share of this one, so that a step reports from 0 to 1 of itself."""
        part = replace(self, stage=stage or self.stage, span=(self._at(start), self._at(end)))
        part.report(0.0)
        return part

    def quiet(self) -> Run:
        """For side fits, whose losses would only confuse those of the main one."""
        return replace(self, listener=None)

    def report(self, done: float, step: int | None = None, **losses: float) -> None:
        """`done` is the share of this run, from 0 to 1."""
        if self.listener is not None:
            event = {"progress": self._at(done), "stage": self.stage, "step": step}
            self.listener(event | {"losses": {name: float(x) for name, x in losses.items()}})

    def threads_for(self, cells: int) -> int:
        """Small work runs on one thread: on a busy machine, waiting for a second costs more."""
        return self.threads if cells > 200_000 else 1

    def _at(self, done: float) -> float:
        start, end = self.span
        return start + (end - start) * min(done, 1.0)
