"""The folder in which API processes count. Prometheus's client must be imported after it is set."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app import scratch
from app.settings import Settings

VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_MEMORY, _PREFIX = Path("/dev/shm"), "fitserve-metrics-"
_LEAST_FREE_BYTES = 2**20


def has_room(folder: Path | str) -> bool:
    """The files are sparse and mapped, so a write to a new page of a full disk is a SIGBUS."""
    return shutil.disk_usage(folder).free >= _LEAST_FREE_BYTES


@contextmanager
def metrics_folder(settings: Settings) -> Iterator[None]:
    """In memory where the system offers that, so that counting goes on when the disk is full."""
    in_memory = os.access(_MEMORY, os.W_OK) and has_room(_MEMORY)
    parent = _MEMORY if in_memory else settings.scratch_dir
    scratch.sweep(parent, _PREFIX)
    with scratch.owned_folder(parent, _PREFIX) as folder:
        os.environ[VARIABLE] = str(folder)
        yield
