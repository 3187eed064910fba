"""What one row costs to predict."""

import time
from collections.abc import Callable

_MOST_SECONDS = 0.02


def milliseconds(predict: Callable[[], object], calls: int = 9) -> float:
    """The median of a few calls, by this thread's own clock, which other work does not move."""
    if calls > 1:
        predict()
    times = list[float]()
    while not times or (len(times) < calls and sum(times) < _MOST_SECONDS):
        started = time.thread_time()
        predict()
        times.append(time.thread_time() - started)
    return 1e3 * sorted(times)[len(times) // 2]
