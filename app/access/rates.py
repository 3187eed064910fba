"""Rate limits by a sliding window, counted in each API process."""

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import SlidingWindowCounterRateLimiter

from app.errors import TooMany


class Rates:
    def __init__(self) -> None:
        self._limiter = SlidingWindowCounterRateLimiter(MemoryStorage())

    def spend(self, per_minute: int, caller: str, cost: int = 1) -> None:
        if not self._limiter.hit(RateLimitItemPerMinute(per_minute), caller, cost=cost):
            raise TooMany("rate_limited", f"The limit is {per_minute:,} a minute. Slow down.")
