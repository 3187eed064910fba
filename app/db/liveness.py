"""A circuit breaker that tells a silent database from a slow statement.

A frozen server's kernel still acknowledges TCP, so only a probe on a second connection can
tell. While that goes unanswered, every call fails at once, as it would with a stopped server.
"""

import threading
import time
from collections.abc import Callable

_PAUSE_SECONDS = 0.5


class Liveness:
    def __init__(self, probe: Callable[[], bool]) -> None:
        self.is_silent = False
        self._probe = probe
        self._probing = threading.Lock()
        self._heard_at = self._probed_at = 0.0

    def heard(self) -> None:
        self._heard_at = time.monotonic()

    def suspect(self) -> None:
        """Start a probe, unless one is under way or has just ended."""
        is_due = time.monotonic() - self._probed_at > _PAUSE_SECONDS
        if is_due and self._probing.acquire(blocking=False):
            threading.Thread(target=self._probe_until_answered, daemon=True).start()

    def _probe_until_answered(self) -> None:
        started = time.monotonic()
        try:
            # A server that is too busy for a new connection still answers on the others.
            while not self._probe() and (self.is_silent or self._heard_at < started):
                self.is_silent = True
                time.sleep(_PAUSE_SECONDS)
        finally:
            self.is_silent, self._probed_at = False, time.monotonic()
            self._probing.release()
