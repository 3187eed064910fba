"""Supervise one job: start its child, enforce its limits, and record a crash."""

import os
import signal
import threading
import time
from contextlib import suppress
from math import inf
from typing import Any

import sqlalchemy as sa

from app.db.database import Database
from app.db.schema import jobs
from app.errors import to_service_error
from app.jobs.kinds import KINDS
from app.jobs.processes.launcher import Child, Launcher
from app.jobs.queue.attempt import Attempt, Superseded, claim
from app.jobs.queue.durable import Producer
from app.settings import Settings
from models.catalog import FAMILIES
from models.family import DEFAULT_GROUP

_EXPRESS_SECONDS = 5
_WATCH_SECONDS = 0.2
_IDLE_CHILD_SECONDS, _IDLE_FORKSERVER_SECONDS = 60, 300


class Supervisor:
    def __init__(self, settings: Settings, database: Database, worker_id: str) -> None:
        self._worker_id, self._queue = worker_id, Producer(database, None)
        self._settings, self._database = settings, database
        self._launchers = {x.group: Launcher(settings, x.group) for x in FAMILIES.values()}
        self._launchers[DEFAULT_GROUP].warm()
        self._running: set[Attempt] = set()
        self._stopping = False

    def run(self, job_id: str) -> None:
        """Returns once the job needs nothing more from this worker, and never raises."""
        attempt: Attempt | None = None
        while True:
            try:
                if attempt is not None and not attempt.is_current(self._database):
                    return
                self._halt_if_stopping()
                # A claim may commit though its answer is lost, and must then be made again.
                attempt = None
                if (job := claim(self._database, job_id, self._worker_id)) is None:
                    return
                attempt = Attempt(job_id, job.attempt)
                self._running.add(attempt)
                try:
                    self._run_attempt(attempt, job)
                finally:
                    self._running.discard(attempt)
            except Exception as error:
                to_service_error(error)
                time.sleep(1)

    def _run_attempt(self, attempt: Attempt, job: sa.Row[Any]) -> None:
        if job.interruptions >= self._settings.job_attempts:
            detail = f"The job was interrupted {job.interruptions} times. See the worker's log."
            attempt.fail(self._database, "interrupted", detail)
            return
        family, kind = FAMILIES.get(job.family), KINDS[job.kind]
        group = family.group if family and kind.fits else DEFAULT_GROUP
        child = self._launchers[group].start(attempt)
        failure = self._watch(attempt, child, job.request["timeout_seconds"], job.express)
        if failure is None and child.exit_code not in (0, None, os.EX_TEMPFAIL):
            # If the whole service is being killed, this worker is next and the job must survive.
            time.sleep(0.5)
            failure = _exit_failure(child.exit_code or 0)
        elif child.failed_to_start:
            failure = "crashed", "The training libraries failed to load. See the worker's log."
        self._halt_if_stopping()
        if failure is not None:
            attempt.fail(self._database, *failure)

    def _watch(
        self, attempt: Attempt, child: Child, timeout: float | None, express: bool
    ) -> tuple[str, str] | None:
        """Wait for the child to end. Returns the failure for which it was killed, if any."""
        limit = min(timeout or inf, self._settings.job_timeout_seconds)
        memory, started = self._settings.job_memory, time.monotonic()
        failure, unwanted = None, False
        while not child.ended.wait(min(_WATCH_SECONDS, max(limit, 0.01))):
            if child.process is None:
                started = time.monotonic()
            elif time.monotonic() - started > limit:
                failure = ("timeout", f"The job ran past its limit of {limit:g} seconds.")
            elif memory and child.memory() > memory:
                failure = ("out_of_memory", f"The job needed over its {memory.human_readable()}.")
            with suppress(sa.exc.SQLAlchemyError):
                if express and time.monotonic() - started > _EXPRESS_SECONDS:
                    self._requeue_if_blocking(attempt)
                unwanted = not attempt.is_current(self._database)
            if failure or unwanted:
                child.kill()
        return failure

    def _requeue_if_blocking(self, attempt: Attempt) -> None:
        """Move a slow job from the express queue to the main one, if another express job waits."""
        waiting = sa.select(jobs.c.id).where(jobs.c.state == "queued", jobs.c.express).limit(1)
        with suppress(Superseded), self._database.write() as connection:
            if connection.scalar(waiting):
                attempt.update(connection, state="queued", progress=0.0, stage=None, express=False)
                self._queue.enqueue(connection, attempt.job_id)

    def _halt_if_stopping(self) -> None:
        """Block until the process exits, as to return would mark the job as done in the queue."""
        if self._stopping:
            threading.Event().wait()

    def retire_idle(self) -> None:
        for group, launcher in self._launchers.items():
            launcher.end_spare(if_idle_for=_IDLE_CHILD_SECONDS)
            if group != DEFAULT_GROUP:
                launcher.stop(if_idle_for=_IDLE_FORKSERVER_SECONDS)

    def stop(self) -> None:
        self._stopping = True
        running = list(self._running)
        for launcher in self._launchers.values():
            launcher.stop()
        for attempt in running:
            attempt.requeue(self._database)


def _exit_failure(exit_code: int) -> tuple[str, str]:
    if exit_code == -signal.SIGKILL:
        return "killed", "The job's process was killed (SIGKILL), most likely for lack of memory."
    cause = signal.Signals(-exit_code).name if exit_code < 0 else f"exit code {exit_code}"
    return "crashed", f"The job's process crashed ({cause}). The worker's log may have more."
