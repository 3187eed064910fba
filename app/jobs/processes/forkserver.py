"""A process with the training libraries imported, which forks children to run jobs.

Importing takes seconds and forking milliseconds. No library may start its threads here, as a
forked child would wait for them for ever. `Launcher` is the other end of the two pipes.
"""

import gc
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from threadpoolctl import ThreadpoolController

from app import scratch
from app.db.database import Database
from app.isolation.deferred_polars import import_polars
from app.isolation.oom import volunteer_for_oom_killer
from app.jobs.processes.children import Children
from app.jobs.queue.attempt import Attempt
from app.logs import set_up_logging
from app.registry.networks import use_networks
from app.registry.publish import library_versions
from app.respawn import when_parent_dies
from app.settings import Settings
from models import catalog
from models.networks.library import LIBRARY
from models.tables.files import LIMITS

# Before anything else imports Polars.
start_polars = import_polars()
from app.jobs.processes.child import perform  # noqa: E402

#: A longer job gains little from a used process, and may leave much memory in it.
_QUICK_SECONDS = 1


@contextmanager
def _scratch_folder(settings: Settings, prefix: str) -> Iterator[None]:
    """For whatever a library writes as a temporary file."""
    with ExitStack() as stack:
        # On a full disk, a job that needs no such file can still run.
        with suppress(OSError):
            folder = stack.enter_context(scratch.owned_folder(settings.scratch_dir, prefix))
            os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
        yield


def _child(
    settings: Settings, database: Database, pools: Any, command: dict[str, Any], pipe: Connection
) -> None:
    """A new process makes a small job up to three times slower, so after a quick one this stays."""
    # Requests go first. Large uploads, which give way to them too, must still get their share.
    os.nice(5)
    when_parent_dies(lambda: os._exit(1))
    volunteer_for_oom_killer()
    start_polars()
    while True:
        started, attempt = time.monotonic(), Attempt(command["job_id"], command["number"])
        with _scratch_folder(settings, "job-"):
            done = perform(settings, database, pools, attempt)
        if not (done and time.monotonic() - started < _QUICK_SECONDS):
            sys.exit(0 if done else os.EX_TEMPFAIL)
        LIBRARY.end_job()
        pipe.send(None)
        command = pipe.recv()


def _compile() -> None:
    when_parent_dies(lambda: os._exit(1))
    catalog.compile_slow_kernels()


def main(commands: Connection, reports: Connection, group: str) -> None:
    # A signal to the whole process group is for the worker, which hands the jobs back.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    set_up_logging()
    settings = Settings()
    LIMITS.set(settings.max_image_pixels, settings.max_audio_seconds)
    database = Database(settings)
    use_networks(database, settings, settings.job_threads)
    # Imports leave next to no garbage, and looking for it takes a tenth of their time.
    gc.disable()
    for family in catalog.prepare_training(group):
        library_versions(family)
    pools = ThreadpoolController()
    gc.freeze()
    gc.enable()

    # Compiled beside the first jobs, which then need not wait. Later starts find the cache.
    multiprocessing.get_context("fork").Process(target=_compile).start()

    Children(partial(_child, settings, database, pools), reports).serve(commands)


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError), _scratch_folder(Settings(), "libraries-"):
        main(Connection(int(sys.argv[1])), Connection(int(sys.argv[2])), sys.argv[3])
    os._exit(0)
