"""Runs a `fitserve` command in a fork of a process that has its imports done, which saves 2 s."""

import multiprocessing
import os
import subprocess

_CONTEXT = multiprocessing.get_context("forkserver")
# Not the routes: they import Prometheus's client, which must wait until its folder is set.
_OURS = ["app.cli.main", "app.serve", "app.worker", "app.operations.backup", __name__]
_LIBRARIES = ["fastapi", "fastapi_offline", "jwt", "limits", "psycopg", "uvicorn"]
_CONTEXT.set_forkserver_preload(["__main__", *_OURS, *_LIBRARIES])


def _run(arguments, environment, folder, log):
    from app.cli.main import cli

    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    # It is one only so that the tests' exit ends it. A daemon may have no children.
    multiprocessing.current_process().daemon = False
    cli(arguments, "fitserve")


class Preloaded:
    """What the tests use of a `Popen`."""

    def __init__(self, arguments, environment, folder, log):
        self.args = list(map(str, arguments))
        # So that it can be read before the child has opened it.
        log.touch()
        child = _CONTEXT.Process(
            target=_run, args=(self.args, environment, folder, log), daemon=True
        )
        child.start()
        self._child, self.pid = child, child.pid
        self.terminate, self.kill = child.terminate, child.kill

    def poll(self):
        return self._child.exitcode

    def wait(self, timeout=None):
        self._child.join(timeout)
        if (status := self.poll()) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return status
