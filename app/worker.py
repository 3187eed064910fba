"""The worker process: runs jobs, sends heartbeats, and takes over the jobs of dead workers."""

import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

import sqlalchemy as sa

from app import scratch
from app.alerts.drift import check_drift
from app.db import blobs, space
from app.db.database import Database
from app.db.schema import ACTIVE, jobs
from app.errors import to_service_error
from app.jobs.processes.supervisor import Supervisor
from app.jobs.queue.durable import Consumer, Producer
from app.jobs.queue.heartbeat import Heartbeat
from app.operations import schedule_runs
from app.operations.retention import apply_retention
from app.predictions.list_trials import check_canaries
from app.predictions.watcher import LogWatcher
from app.registry import networks
from app.settings import Settings

_TIDY_SECONDS, _SCHEDULE_SECONDS = 60, 1
_DRIFT_SECONDS, _WEBHOOK_SECONDS = 5, 2
_LOG_SECONDS = 2
_ANY_ACTIVE_JOB = sa.select(jobs.c.id).where(jobs.c.state.in_(ACTIVE)).limit(1)


def run_worker(settings: Settings, wakeup_pipe: Connection | None = None) -> None:
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    database = Database(settings)
    heartbeat = Heartbeat(database, settings.worker_expiry_seconds)
    supervisor = Supervisor(settings, database, heartbeat.worker_id)
    heartbeat.beat()
    consumer = Consumer(database, heartbeat.worker_id, settings.worker_slots, supervisor.run)
    consumer.start(wakeup_pipe)
    producer = Producer(database, None)

    def look_for_work() -> None:
        """One small query spares an idle worker the queue's own, which cost several times more."""
        if database.query(_ANY_ACTIVE_JOB).scalar() is None:
            return
        if dead := heartbeat.dead_among(consumer.workers_with_jobs()):
            consumer.take_over(dead)
        consumer.wake()

    def tidy() -> None:
        scratch.sweep(settings.scratch_dir)
        consumer.prune()
        heartbeat.forget()
        supervisor.retire_idle()
        apply_retention(database, settings)
        networks.release_unused(database, settings)
        blobs.sweep(database)
        space.shrink(database)

    def retrain() -> None:
        schedule_runs.run_due(settings, database, producer)

    def repeat(task: Callable[[], None], seconds: float) -> None:
        while not stopping.is_set():
            try:
                task()
            except Exception as error:
                to_service_error(error)  # Logs an outage or an unexpected error.
            stopping.wait(seconds)

    senders = []
    if settings.webhook_url and settings.webhook_secret:
        # The HTTP client takes time and memory to import.
        from app.alerts.webhook import Sender

        senders.append(Sender(database, settings.webhook_url, settings.webhook_secret))

    for task, seconds in (
        (heartbeat.beat, settings.worker_expiry_seconds / 4),
        (look_for_work, 1),
        (lambda: check_drift(database), _DRIFT_SECONDS),
        (lambda: check_canaries(database), _DRIFT_SECONDS),
        *((sender.send_due, _WEBHOOK_SECONDS) for sender in senders),
        (tidy, _TIDY_SECONDS),
        (LogWatcher(settings, database).take_turns, _LOG_SECONDS),
        (retrain, _SCHEDULE_SECONDS),
    ):
        threading.Thread(target=repeat, args=(task, seconds), daemon=True).start()
    stopping.wait()
    with suppress(sa.exc.SQLAlchemyError):
        supervisor.stop()
        heartbeat.forget(itself=True)
    # The queue's threads hold jobs that must stay unfinished, so they are not waited for.
    os._exit(0)
