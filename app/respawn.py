"""Keep child processes running, and tie their lives to their parent's."""

import gc
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from app.errors import StartupError, logger, to_service_error

#: A first process that ends sooner than this after its start would only fail again.
_SHORTEST_LIFE_SECONDS = 5
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def when_parent_dies(action: Callable[[], object]) -> None:
    """For processes that `multiprocessing` started. It notices kill -9 too."""
    parent = multiprocessing.parent_process()

    def watch() -> None:
        if parent is not None:
            parent.join()
            action()

    threading.Thread(target=watch, daemon=True).start()


def _start(target: Callable[[], None]) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    try:
        target()
    except SQLAlchemyError as error:
        logger.warning("A process cannot start: %s", to_service_error(error).detail)
        os._exit(1)


def keep_running(
    targets: list[partial[None]], listener: socket.socket, stop_timeout: float
) -> None:
    """Run each target in a process, and restart any that ends, until SIGINT or SIGTERM."""
    # Forked children share the libraries that are imported already. Only Linux forks safely.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    running: dict[Any, tuple[BaseProcess, Callable[[], None], float]] = {}

    def start(target: Callable[[], None]) -> None:
        process = context.Process(target=_start, args=(target,))
        # The child must not take a signal with this process's handler.
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        process.start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        running[process.sentinel] = (process, target, time.monotonic())

    # An exception from a handler would be lost where it lands in a fork's hook or a finalizer.
    stop_asked, ask_to_stop = multiprocessing.Pipe(duplex=False)
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: ask_to_stop.send_bytes(b""))
    gc.freeze()
    try:
        for target in targets:
            start(target)
        first = {process for process, _, _ in running.values()}
        while stop_asked not in (ended := wait([stop_asked, *running])):
            for sentinel in ended:
                process, ended_target, started = running.pop(sentinel)
                process.join()
                lived = time.monotonic() - started
                failed_to_start = process.exitcode == 1 and lived < _SHORTEST_LIFE_SECONDS
                # A later one may only lack the database, while the others go on predicting.
                if failed_to_start and process in first:
                    raise StartupError("A process failed at its start. The log above says why.")
                message = "Process %s ended with %s. Starting another."
                logger.warning(message, process.pid, process.exitcode)
                time.sleep(1 if failed_to_start else 0.1)
                start(ended_target)
    finally:
        # Otherwise new connections would wait in its backlog, and not be refused.
        listener.close()
        for process, _, _ in running.values():
            process.terminate()
        for process, _, _ in running.values():
            process.join(stop_timeout)
            process.kill()
