"""What a process does about limits on memory."""

import ctypes
import os
import resource
from contextlib import suppress
from pathlib import Path

_M_ARENA_MAX = -8


def reserve_less_if_limited() -> None:
    """Under `ulimit -v`, what allocators reserve for each thread would count as used.

    It holds for this process, and for those that it starts.
    """
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        os.environ.setdefault("MALLOC_ARENA_MAX", "1")
        with suppress(AttributeError):
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def volunteer_for_oom_killer() -> None:
    """So that it picks this process, and not the API or the database."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
