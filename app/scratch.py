"""Scratch folders, each locked by the process that owns it, so that any other can tell when it
is abandoned. The system releases the lock however the owner ends.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def _locked(path: Path, operation: int) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def owned_folder(parent: Path, prefix: str) -> Iterator[Path]:
    with ExitStack() as stack:
        folder = None
        # A sweep may come between the making of a folder and its lock.
        while folder is None or not folder.exists():
            folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
            with suppress(FileNotFoundError):
                stack.enter_context(_locked(folder, fcntl.LOCK_EX))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


def sweep(parent: Path, prefix: str = "") -> None:
    """Remove what no living process owns."""
    for path in parent.glob(f"{prefix}*"):
        with suppress(OSError), _locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
