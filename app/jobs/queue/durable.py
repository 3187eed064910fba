"""The durable queue. This is the only module that knows DBOS."""

import os
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from multiprocessing.connection import Connection

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from app.db.database import Database, new_id
from app.db.migrate import library_migration
from app.db.schema import ACTIVE, jobs

_APPLICATION = "fitserve"
#: DBOS runs a workflow only under the version that queued it, so this must outlast upgrades.
_VERSION = "1"
#: Beside its slots, each worker keeps one for small jobs that would wait behind long ones.
_QUEUE, _EXPRESS = "jobs", "express"
_WORKFLOW = "run_job"
_CHANNEL = "fitserve_jobs"
#: The worker wakes the queues whenever there are jobs, so polls only back that up.
_POLL_SECONDS = 60
#: How many polls in a row must find a workflow taken by this worker, but not running here.
_STRANDED_POLLS = 3


def migrate_queue(database: Database) -> None:
    with library_migration(database):
        DBOS.migrate(database.url.render_as_string(hide_password=False))


def _client(database: Database) -> DBOSClient:
    return DBOSClient(
        system_database_engine=database.engine,
        serializer=DBOSPortableJSONSerializer(),
        application_name=_APPLICATION,
        retry_connection_errors=False,
    )


class Producer:
    """The API's end. `wakeup_pipe` leads to the worker that `fitserve serve` started."""

    def __init__(self, database: Database, wakeup_pipe: Connection | None) -> None:
        self._database = database
        self._client = _client(database)
        self._wakeup_pipe = wakeup_pipe

    def enqueue(
        self,
        connection: sa.Connection,
        job_id: str,
        express: bool = False,
        is_backlog: bool = False,
    ) -> None:
        """In the caller's transaction, so that a job is recorded and queued, or neither.

        `is_backlog` lowers its priority, for a key that has jobs queued already.
        """
        options: EnqueueOptions = {
            "workflow_name": _WORKFLOW,
            "queue_name": _EXPRESS if express else _QUEUE,
            "workflow_id": new_id(),
            "app_version": _VERSION,
        }
        if is_backlog:
            options["priority"] = 1
        self._client.enqueue_in_transaction(connection, options, job_id)
        if not self._database.is_sqlite:
            connection.execute(sa.select(sa.func.pg_notify(_CHANNEL, "")))

    def wake(self) -> None:
        if self._wakeup_pipe is not None:
            with suppress(OSError):
                os.write(self._wakeup_pipe.fileno(), b".")


class Consumer:
    """A worker's end. It calls `run` with each job's id at least once, on a thread."""

    def __init__(
        self, database: Database, worker_id: str, slots: int, run: Callable[[str], None]
    ) -> None:
        self._database, self._worker_id = database, worker_id
        self._running: set[str | None] = set()
        self._stranded: dict[str, int] = {}
        DBOS(
            config={
                "name": _APPLICATION,
                "system_database_url": database.url.render_as_string(hide_password=False),
                "system_database_engine": database.engine,
                "application_version": _VERSION,
                "executor_id": worker_id,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                # Jobs use none of its messages, and LISTEN does not pass a pooler.
                "use_listen_notify": False,
                "notification_listener_polling_interval_sec": _POLL_SECONDS,
                "log_level": "ERROR",
            }
        )

        @DBOS.step(name="supervise")
        def step(job_id: str) -> None:
            run(job_id)

        # Jobs count their own interruptions, so that the last one can be reported to the user.
        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=None)
        def run_job(job_id: str) -> None:
            self._running.add(DBOS.workflow_id)
            try:
                step(job_id)
            finally:
                self._running.discard(DBOS.workflow_id)
            # The slot is free only after this function has returned.
            for delay in (0.02, 0.15):
                threading.Timer(delay, self.wake).start()

        client = _client(database)
        for name, size in ((_QUEUE, slots), (_EXPRESS, 1)):
            client.register_queue(name, worker_concurrency=size, polling_interval_sec=_POLL_SECONDS)

    def start(self, wakeup_pipe: Connection | None) -> None:
        DBOS.launch()
        self.wake()
        if not self._database.is_sqlite:
            threading.Thread(target=self._listen, daemon=True).start()
        elif wakeup_pipe is not None:
            threading.Thread(target=self._read_wakeups, args=(wakeup_pipe,), daemon=True).start()

    def wake(self) -> None:
        DBOS.wake_queue(_QUEUE)
        DBOS.wake_queue(_EXPRESS)

    def _read_wakeups(self, wakeup_pipe: Connection) -> None:
        while os.read(wakeup_pipe.fileno(), 4096):
            self.wake()

    def _listen(self) -> None:
        """Polling finds the jobs while this connection is down, and behind a pooler."""
        from app.db.postgres import is_pooled

        while True:
            with suppress(Exception), self._database.read() as connection:
                if is_pooled(connection):
                    return
                try:
                    while True:
                        # Repeated, so that a connection that has fallen silent is noticed.
                        connection.execute(sa.text(f"LISTEN {_CHANNEL}"))
                        connection.commit()
                        for _ in connection.connection.notifies(timeout=_POLL_SECONDS):
                            self.wake()
                finally:
                    connection.invalidate()
            threading.Event().wait(1)

    def workers_with_jobs(self) -> set[str]:
        pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        self._requeue_stranded({x.workflow_id for x in pending if x.executor_id == self._worker_id})
        return {workflow.executor_id for workflow in pending if workflow.executor_id}

    def _requeue_stranded(self, taken: set[str]) -> None:
        """A dequeue may commit after this worker has given up waiting for the answer."""
        self._stranded = {x: self._stranded.get(x, 0) + 1 for x in taken - self._running}
        for workflow_id, polls in self._stranded.items():
            if polls % _STRANDED_POLLS == 0:
                DBOS.resume_workflow(workflow_id)

    def take_over(self, worker_ids: Collection[str]) -> None:
        DBOS.recover_workflows(list(worker_ids))

    def prune(self) -> None:
        """Delete finished workflows, as the jobs table keeps the history."""
        done = DBOS.list_workflows(status="SUCCESS", limit=500, load_input=False, load_output=False)
        if done:
            DBOS.delete_workflows([workflow.workflow_id for workflow in done])
        self._requeue_dropped()

    def _requeue_dropped(self) -> None:
        """Queue again any active job that has no workflow, as after a lost database reply."""
        active = sa.select(jobs.c.id, jobs.c.express).where(jobs.c.state.in_(ACTIVE))
        if not (job_ids := set(self._database.query(active).scalars())):
            return
        waiting = DBOS.list_workflows(status=["ENQUEUED", "PENDING"], load_output=False)
        if dropped := job_ids - {x.input["args"][0] for x in waiting if x.input}:
            queue = Producer(self._database, None)
            with self._database.write() as connection:
                for job in connection.execute(active.where(jobs.c.id.in_(dropped))).all():
                    queue.enqueue(connection, job.id, job.express)
