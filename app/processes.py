"""Tie a process's life to its parent's."""

import multiprocessing
import threading
from collections.abc import Callable


def when_parent_dies(action: Callable[[], object]) -> None:
    """For processes that `multiprocessing` started. It notices kill -9 too."""
    parent = multiprocessing.parent_process()

    def watch() -> None:
        if parent is not None:
            parent.join()
            action()

    threading.Thread(target=watch, daemon=True).start()
