"""How much of the budget a search may use, so that the refit and the report still fit in it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from models.insight.importance import rows_scored
from models.run import Run
from models.tasks.tabular.examples import Examples

#: The report predicts about this many rows, plus the table's rows and those for importances.
_REPORT_ROWS, _MOST_TABLE_ROWS = 15_000, 80_000
#: A refit ends at the best step, so it is shorter than a fit that was stopped early.
_REFIT_SHARE = 0.75


class RemainingCost(NamedTuple):
    """The thread-seconds that a member needs after the search."""

    refit: float
    report: float


class Budget:
    def __init__(self, seconds: float, run: Run, examples: Examples, validation: Examples) -> None:
        # Reading took this long, and reading again for the refit and the report takes as long.
        spent = (now := time.monotonic()) - run.started
        self._end = run.started + 0.96 * seconds - 2 * spent - 0.15
        #: The time that the search had when it began.
        self.seconds = self._end - now
        self.folds = 1
        #: Time held back for the members of the best blend so far.
        self.reserved: list[RemainingCost] = []
        rows = len(examples) + 2 * len(validation)
        self._threads, self._growth = run.threads, run.refits * rows / len(examples)
        self._report_rows = _REPORT_ROWS + min(rows, _MOST_TABLE_ROWS)
        self._report_rows += rows_scored(len(examples.inputs.specs))
        self._running: dict[object, float] = {}

    def reserve_seconds(self, seconds: float) -> None:
        """Hold back time for later work that belongs to no member, and recompute `seconds`."""
        self._end -= seconds
        self.seconds = self._end - time.monotonic()

    def remaining_cost(
        self, fit_seconds: float, row_seconds: float = 0, was_cut: bool = True
    ) -> RemainingCost:
        """Estimated from a member's time to fit all folds, and its time per row of a batch."""
        refit = fit_seconds / self.folds * self._growth * (1 if was_cut else _REFIT_SHARE)
        return RemainingCost(refit, row_seconds * self._report_rows)

    def spare(self, members: Iterable[RemainingCost]) -> float:
        """The seconds that would be left over. Refits share the threads, and the report has one."""
        refits, reports = zip(RemainingCost(0, 0), *members, strict=True)
        needed: float = max(sum(refits) / self._threads, *refits) + sum(reports)
        return self._end - time.monotonic() - needed

    def spare_share(self) -> float:
        """The share of `seconds` left over if every running candidate joins the blend."""
        now = time.monotonic()
        running = (self.remaining_cost(now - x) for x in self._running.copy().values())
        return self.spare([*self.reserved, *running]) / max(self.seconds, 1e-3)

    @property
    def is_idle(self) -> bool:
        return not self._running

    @contextmanager
    def running(self) -> Iterator[float]:
        """Yields the time at which the candidate began."""
        self._running[key := object()] = started = time.monotonic()
        try:
            yield started
        finally:
            del self._running[key]
