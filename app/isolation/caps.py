"""The memory and time that a parser may take, which grow with the size of its input.

Resident memory is what counts. A limit on address space would also count what allocators only
reserve, which is gigabytes.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from app.errors import Invalid, TooLarge
from app.settings import Settings

_MIB = 2**20
#: The size that counts for work on stored or external data, which no request's size bounds.
STORED_BYTES = 2**30
#: For each so many bytes of input, a cap is granted once more.
_BYTES_PER_MEMORY_CAP, _BYTES_PER_TIME_CAP = 16 * _MIB, 4 * _MIB


@cache
def _machine_memory() -> int:
    """In a container, that of the container."""
    with suppress(OSError, ValueError):
        return int(Path("/sys/fs/cgroup/memory.max").read_text())
    return psutil.virtual_memory().total


def out_of_memory(cause: str) -> TooLarge:
    return TooLarge(
        "too_large",
        f"Reading this {cause}. Look for a stray cell far outside a sheet's table, or a long value "
        "that is repeated. CSV and JSON Lines need the least memory. FITSERVE_PARSE_MEMORY sets "
        "the limit.",
    )


@dataclass
class Caps:
    memory: int
    seconds: float
    #: Set once nobody waits for the result.
    is_abandoned: bool = False

    @classmethod
    def for_size(cls, settings: Settings, size: int) -> Caps:
        base = settings.parse_memory
        memory = min(base + base * size // _BYTES_PER_MEMORY_CAP, max(base, _machine_memory() // 2))
        return cls(memory, settings.parse_timeout_seconds * (1 + size / _BYTES_PER_TIME_CAP))

    def check(self, memory: int, seconds: float) -> None:
        if memory > self.memory:
            raise out_of_memory(f"takes over {self.memory // _MIB:,} MiB of memory")
        if seconds > self.seconds:
            raise TooLarge(
                "too_slow",
                f"Reading this takes over {self.seconds:,.0f} seconds. Send less at once, or raise "
                "FITSERVE_PARSE_TIMEOUT_SECONDS.",
            )
        if self.is_abandoned:
            raise Invalid("abandoned", "The caller has left.")
