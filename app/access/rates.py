"""Rate limits by a sliding window counter, in each API process."""

from math import floor

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import SlidingWindowCounterRateLimiter

from app.errors import TooLarge, TooMany

_WINDOW = 60


class RateLimiter:
    def __init__(self) -> None:
        self._storage = MemoryStorage()
        self._limiter = SlidingWindowCounterRateLimiter(self._storage)

    def spend(self, per_minute: int, caller: str, cost: int = 1) -> None:
        limit = RateLimitItemPerMinute(per_minute)
        if self._limiter.hit(limit, caller, cost=cost):
            return
        rule = f"The limit is {per_minute:,} a minute."
        if cost > per_minute:
            raise TooLarge("too_many_rows", f"{rule} Send fewer than these {cost:,} at once.")
        wait = floor(self._seconds_until_under(limit.key_for(caller), per_minute - cost + 1)) + 1
        raise TooMany("rate_limited", f"{rule} Try again in {wait} s.", retry_after=wait)

    def _seconds_until_under(self, key: str, count: int) -> float:
        """A window's hits fade evenly during the next. The library's own reset time is too soon."""
        previous, previous_ttl, current, current_ttl = self._storage.get_sliding_window(
            key, _WINDOW
        )
        if current >= count:
            return current_ttl - _WINDOW * count / current
        return max(previous_ttl - _WINDOW * (count - current) / previous, 0) if previous else 0
