"""How much of the budget a search may use, so that the refit and the report still fit in it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from models.insight.importance import rows_per_shuffle
from models.run import Run
from models.tasks.tabular.examples import Examples

#: The report predicts about so many rows, beside those for importances and the table's own.
_REPORT_ROWS, _MOST_TABLE_ROWS = 15_000, 80_000
#: A refit need not look past its best step, as a fit that ran to its end did.
_REFIT_SHARE = 0.75


class Later(NamedTuple):
    """The seconds of one thread that a member needs after the search."""

    refit: float
    report: float


class Budget:
    def __init__(self, seconds: float, run: Run, examples: Examples, validation: Examples) -> None:
        # Reading took this long, and reading again for the refit and the report takes as long.
        spent = (now := time.monotonic()) - run.started
        self._end = run.started + 0.96 * seconds - 2 * spent - 0.15
        #: What there was when the search began.
        self.seconds = self._end - now
        self.folds = 1
        #: What the members of the blend so far will need.
        self.kept_back: list[Later] = []
        rows = len(examples) + 2 * len(validation)
        self._threads, self._growth = run.threads, run.refits * rows / len(examples)
        self._report_rows = _REPORT_ROWS + min(rows, _MOST_TABLE_ROWS)
        self._report_rows += (columns := len(examples.inputs.specs)) * rows_per_shuffle(columns)
        self._running: dict[object, float] = {}

    def set_aside(self, seconds: float) -> None:
        """For work after the search that no member pays for. The search begins anew from here."""
        self._end -= seconds
        self.seconds = self._end - time.monotonic()

    def later(self, on_folds: float, row_seconds: float = 0, was_cut: bool = True) -> Later:
        """Given the seconds of a member's fits so far, and of predicting a row among many."""
        refit = on_folds / self.folds * self._growth * (1 if was_cut else _REFIT_SHARE)
        return Later(refit, row_seconds * self._report_rows)

    def spare(self, members: Iterable[Later]) -> float:
        """The seconds that would be left over. Refits share the threads, and the report has one."""
        refits, reports = zip(Later(0, 0), *members, strict=True)
        needed: float = max(sum(refits) / self._threads, *refits) + sum(reports)
        return self._end - time.monotonic() - needed

    def spare_share(self) -> float:
        """Of `seconds`, should every candidate that is running join the blend."""
        now = time.monotonic()
        running = (self.later(now - x) for x in self._running.copy().values())
        return self.spare([*self.kept_back, *running]) / max(self.seconds, 1e-3)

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
