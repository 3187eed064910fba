"""An API process's handle on the parsers' fork server, and on one parser. All methods block."""

import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any

import psutil

from app import logs
from app.errors import ServiceError
from app.isolation import deferred_polars
from app.isolation.caps import Caps, out_of_memory
from app.isolation.parser import send
from app.settings import Settings

_WATCH_SECONDS = 0.02
#: For a parser to start, and for each step of a transfer.
_SOCKET_SECONDS = 120


class Parser:
    def __init__(self, connection: socket.socket, settings: Settings, niceness: int) -> None:
        """Raises ConnectionError where no process answers."""
        connection.settimeout(_SOCKET_SECONDS)
        self._socket, self._stream = connection, connection.makefile("rwb")
        self._process: psutil.Process | None = None
        self.last_used = time.monotonic()
        try:
            send(self._stream, (settings, niceness))
            self._process = psutil.Process(pickle.load(self._stream))
        except EOFError, OSError, psutil.Error:
            self.stop()
            raise ConnectionError from None

    @property
    def is_alive(self) -> bool:
        """For one that is idle: its socket can be read only once it is closed."""
        return self._process is not None and not wait([self._socket], 0)

    def memory(self) -> int:
        """Without the files that it has mapped."""
        with suppress(psutil.Error):
            if self._process is not None:
                usage = self._process.memory_info()
                return int(usage.rss - getattr(usage, "shared", 0))
        return 0

    def call(self, work: Callable[[], Any], caps: Caps) -> Any:
        try:
            send(self._stream, (work, logs.context.get()))
            started = time.monotonic()
            while not wait([self._socket], _WATCH_SECONDS):
                caps.check(self.memory(), time.monotonic() - started)
            result, error = pickle.load(self._stream)
        except EOFError, OSError, pickle.UnpicklingError:
            self.stop()
            # Rust aborts where it is refused memory, and Linux kills where it promised too much.
            raise out_of_memory("ended its process, most likely for lack of memory") from None
        except BaseException:
            self.stop()
            raise
        self.last_used = time.monotonic()
        if isinstance(error, MemoryError):
            self.stop()
            raise out_of_memory("needs more memory than there is")
        if error is not None:
            raise error
        return result

    def stop(self) -> None:
        if self._process is not None:
            with suppress(psutil.Error):
                self._process.kill()
        self._process = None
        with suppress(OSError), self._socket:
            self._stream.close()


class ParserLauncher:
    def __init__(self, settings: Settings, modules: Sequence[str]) -> None:
        """The fork server starts on first need, and imports `modules`."""
        self.settings, self._modules = settings, modules
        self._lock = threading.Lock()
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        #: Parsers have its read end as stdin, and exit at EOF, which is when this process ends.
        self._parent_pipe = os.pipe()

    def preload(self, module: str) -> None:
        """Start a fork server now that imports this too. The parsers of an earlier one go on."""
        with self._lock:
            if module not in self._modules:
                self._modules = [*self._modules, module]
                earlier, self._server = self._server, self._start_server()
                if earlier is not None:
                    earlier[1].close()
                    earlier[0].wait()

    def start(self, niceness: int) -> Parser:
        # A fork server that is dying still looks alive, and drops the request. So ask a new one.
        for _ in range(2):
            ours, theirs = socket.socketpair()
            with self._lock, theirs:
                process, requests = self._server = self._server or self._start_server()
                with suppress(ConnectionError):
                    socket.send_fds(requests, [b"."], [theirs.fileno()])
            with suppress(ConnectionError):
                return Parser(ours, self.settings, niceness)
            with self._lock:
                if self._server == (process, requests):
                    self._server = None
                    requests.close()
                    process.kill()
                    process.wait()
        raise ServiceError("internal_error", "A parser process failed to start. The log has more.")

    def _start_server(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        requests, theirs = socket.socketpair()
        # -P: a user's own `app` or `models` folder must not come first on the path.
        command = [sys.executable, "-P", "-m", "app.isolation.forkserver", str(theirs.fileno())]
        with theirs:
            process = subprocess.Popen(
                [*command, *self._modules],
                stdin=self._parent_pipe[0],
                pass_fds=[theirs.fileno()],
                env=os.environ | deferred_polars.ENVIRONMENT,
            )
        return process, requests
