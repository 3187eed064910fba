"""The fork server's children: start one for each command, and report when its job ends."""

import json
import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any


@dataclass
class _Forked:
    process: BaseProcess
    pipe: Connection
    #: The name of the attempt that it runs. None while it waits for another.
    name: str | None = None


class Children:
    def __init__(
        self, run: Callable[[dict[str, Any], Connection], None], reports: Connection
    ) -> None:
        """`run` is a child's main function. Through its pipe it may ask for another command."""
        self._run, self._reports = run, reports
        self._forked: dict[int | None, _Forked] = {}

    def serve(self, commands: Connection) -> None:
        while True:
            busy = {x.pipe: x for x in self._forked.values() if x.name}
            living = {x.process.sentinel: x for x in self._forked.values()}
            ready = wait([commands, *busy, *living])
            # An exit comes first, so that no command goes to a child that is known to be dead.
            for sentinel in living.keys() & ready:
                self._reap(living[sentinel])
            for pipe in busy.keys() & ready:
                self._hear(busy[pipe])
            if commands in ready:
                self._start(json.loads(commands.recv_bytes()))

    def _start(self, command: dict[str, Any]) -> None:
        if (child := self._forked.get(command["pid"])) and child.name is None:
            with suppress(OSError):
                child.pipe.send(command)
        else:
            ours, theirs = multiprocessing.Pipe()
            with theirs:
                process = multiprocessing.get_context("fork").Process(
                    target=self._run, args=(command, theirs)
                )
                process.start()
            child = self._forked[process.pid] = _Forked(process, ours)
        child.name = command["name"]
        self._report(child, None)

    def _hear(self, child: _Forked) -> None:
        if child.name is None:
            return
        try:
            child.pipe.recv()
        except EOFError, OSError:
            self._reap(child)
        else:
            self._report(child, 0, stays=True)
            child.name = None

    def _reap(self, child: _Forked) -> None:
        child.process.join()
        child.pipe.close()
        del self._forked[child.process.pid]
        if child.name is not None:
            self._report(child, child.process.exitcode)
            child.name = None

    def _report(self, child: _Forked, exit_code: int | None, stays: bool = False) -> None:
        report = {"name": child.name, "pid": child.process.pid, "exit_code": exit_code}
        self._reports.send_bytes(json.dumps(report | {"stays": stays}).encode())
