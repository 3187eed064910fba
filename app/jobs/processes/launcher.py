"""The worker's handle on a fork server and on the children that it forks."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from threading import Event, Lock, Thread

import psutil

from app.isolation import deferred_polars
from app.jobs.queue.attempt import Attempt
from app.settings import Settings

_FORKSERVER = "app.jobs.processes.forkserver"


def _kill(process: psutil.Process) -> None:
    with suppress(psutil.Error):
        process.kill()


@dataclass
class Child:
    process: psutil.Process | None = None
    #: Stays None where the fork server died and took the child along.
    exit_code: int | None = None
    #: The fork server crashed before it forked, and would do so again.
    failed_to_start: bool = False
    ended: Event = field(default_factory=Event)
    _killed: bool = False
    _lock: Lock = field(default_factory=Lock)

    def kill(self) -> None:
        # Once the job has ended, its process may be running the next one.
        with self._lock:
            if self.process is not None and not self.ended.is_set():
                self._killed = True
                _kill(self.process)

    def end(self, exit_code: int) -> bool:
        """Returns whether its process was left alone until then."""
        with self._lock:
            self.exit_code = exit_code
            self.ended.set()
            return not self._killed

    def memory(self) -> int:
        with suppress(psutil.Error):
            return int(self.process.memory_info().rss) if self.process else 0
        return 0


class Launcher:
    def __init__(self, settings: Settings, group: str) -> None:
        self._settings, self._group = settings, group
        self._lock = Lock()
        self._commands: Connection | None = None
        self._forkserver: subprocess.Popen[bytes] | None = None
        self._children: dict[str, Child] = {}
        self._last_used = time.monotonic()
        #: A child that has ended a quick job, and waits for another.
        self._spare: psutil.Process | None = None
        self._spare_since = 0.0

    def warm(self) -> None:
        with self._lock:
            self._ensure_forkserver()

    def start(self, attempt: Attempt) -> Child:
        name = f"{attempt.job_id}/{attempt.number}"
        command = asdict(attempt) | {"name": name, "pid": None}
        with self._lock:
            commands = self._ensure_forkserver()
            child = self._children[name] = Child()
            if self._spare is not None:
                command["pid"], self._spare = self._spare.pid, None
            # If the fork server has just died, its reader ends the child.
            with suppress(OSError):
                commands.send_bytes(json.dumps(command).encode())
        return child

    def end_spare(self, if_idle_for: float) -> None:
        with self._lock:
            if time.monotonic() - self._spare_since >= if_idle_for:
                self._replace_spare(None)

    def _replace_spare(self, process: psutil.Process | None) -> None:
        if self._spare is not None:
            _kill(self._spare)
        self._spare, self._spare_since = process, time.monotonic()

    def stop(self, if_idle_for: float | None = None) -> None:
        with self._lock:
            busy = self._children or time.monotonic() - self._last_used < (if_idle_for or 0)
            if self._forkserver is not None and (if_idle_for is None or not busy):
                for child in self._children.values():
                    child.kill()
                self._forkserver.kill()

    def _ensure_forkserver(self) -> Connection:
        if self._commands is None:
            (their_commands, self._commands), (reports, their_reports) = Pipe(False), Pipe(False)
            ends = [their_commands.fileno(), their_reports.fileno()]
            # -P: a user's own `app` or `models` folder must not come first on the path.
            command = [sys.executable, "-P", "-m", _FORKSERVER, *map(str, ends), self._group]
            with their_commands, their_reports:
                self._forkserver = subprocess.Popen(command, pass_fds=ends, env=self._environment())
            Thread(target=self._read, args=(self._forkserver, reports), daemon=True).start()
        return self._commands

    def _environment(self) -> dict[str, str]:
        pools = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
        return {
            # Threads that spin for long make a fit tens of times slower on a busy machine, and
            # those that sleep at once make it three times slower on an idle one.
            "OMP_WAIT_POLICY": "passive",
            "GOMP_SPINCOUNT": "3000",
            "OPENBLAS_THREAD_TIMEOUT": "4",
            "TF_CPP_MIN_LOG_LEVEL": "3",
            "TF_ENABLE_ONEDNN_OPTS": "1",
            **os.environ,
            "KERAS_BACKEND": "tensorflow",
            **deferred_polars.ENVIRONMENT,
            # Polars would keep freed memory that NumPy cannot use: a fifth of a large fit's peak.
            "_RJEM_MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0,background_thread:false",
            # Likewise for glibc, which would keep freed arrays of up to 32 MB in its heaps.
            "MALLOC_MMAP_THRESHOLD_": str(4 * 2**20),
            "MALLOC_TRIM_THRESHOLD_": str(16 * 2**20),
            **dict.fromkeys(pools, str(self._settings.job_threads)),
        }

    def _read(self, forkserver: subprocess.Popen[bytes], reports: Connection) -> None:
        with suppress(EOFError, OSError), reports:
            while True:
                report = json.loads(reports.recv_bytes())
                with self._lock:
                    self._apply(**report)
        crashed = forkserver.wait() not in (0, -signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT)
        with self._lock:
            for child in self._children.values():
                child.failed_to_start = crashed and child.process is None
                child.ended.set()
            self._children, self._commands, self._forkserver, self._spare = {}, None, None, None

    def _apply(self, name: str, pid: int, exit_code: int | None, stays: bool) -> None:
        self._last_used = time.monotonic()
        if exit_code is None:
            with suppress(psutil.Error):
                self._children[name].process = psutil.Process(pid)
        else:
            child = self._children.pop(name)
            if child.end(exit_code) and stays:
                self._replace_spare(child.process)
