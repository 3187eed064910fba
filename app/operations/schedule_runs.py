"""Start the jobs of schedules that are due, and keep their alerts. Every worker does this."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from app.access import keys
from app.access.principal import Principal
from app.alerts.records import IS_OPEN, AlertKind, find_open, open_alert, resolve_alert
from app.datasets import store as dataset_store
from app.db import schema
from app.db.database import Database, new_id
from app.db.schema import (
    ACTIVE,
    alerts,
    job_datasets,
    jobs,
    models,
    now,
    schedule_uploads,
    schedules,
)
from app.errors import Conflict, logger, to_service_error
from app.jobs.kinds.checks import ScheduleCaller
from app.jobs.kinds.scheduled import ScheduleRun
from app.jobs.queue.durable import Producer
from app.jobs.submit import Submission
from app.names import LIVE
from app.operations.cron import next_time
from app.operations.schedule_plan import RunPlanner
from app.operations.schedules import WITH_KEY, LastRun, stopped_reason
from app.predictions.state import outcomes_revision
from app.registry.publish import IS_ON_TRIAL, versions_on_trial
from app.registry.records import VersionRecord, get_version
from app.settings import Settings
from models.catalog import FAMILIES
from models.retraining.uploads import Upload
from models.tables.columns import Profile
from models.tasks.params import Situation
from models.tasks.requests import TrainRequest

#: The longest wait after failures, and the shortest between two runs for one `decay` alert.
_PAUSE = timedelta(hours=1)
_NOTHING_NEW = "There is no new upload and no new feedback."


def _is_open(kind: AlertKind) -> sa.Exists:
    of_model = alerts.c.model_id == schedules.c.model_id
    return sa.exists().where(of_model, alerts.c.kind == kind, IS_OPEN)


_NOW = sa.bindparam("now", type_=schema.UtcTime)
#: The one query of an idle worker.
_NEEDS_ATTENTION = (
    WITH_KEY.add_columns(models.c.name, models.c.activity)
    .join_from(schedules, models)
    .where(
        (schedules.c.next_at <= _NOW)
        | schedules.c.is_running
        | (schedules.c.on_decay & _is_open("decay"))
        | (keys.ended_by(_NOW) & ~_is_open("schedule_stopped"))
    )
)


class _Progress(BaseModel):
    """Stored in `schedules.progress`: the counters at the last job's start, and how it ended."""

    activity: int = 0
    outcomes: int = 0
    window_days: float | None = None
    started_at: datetime | None = None
    #: Jobs that have failed in a row.
    failures: int = 0
    #: Whether a canary or a shadow kept its version from going live.
    waits: bool = False
    decay_alert: str | None = None


class _ScheduleCheck:
    """One pass over a schedule: record how its last job ended, and start the next if due."""

    def __init__(
        self, settings: Settings, database: Database, queue: Producer, row: sa.Row[Any]
    ) -> None:
        self.settings, self.database, self.queue, self.row = settings, database, queue, row
        self.progress = _Progress(**row.progress)
        #: Compare-and-set: it matches no row if a worker or a caller has changed the schedule.
        self.update = schedules.update().filter_by(
            model_id=row.model_id, next_at=row.next_at, last_job=row.last_job
        )
        self.is_due = row.next_at is not None and row.next_at <= now()

    def run(self) -> None:
        if self.row.is_running and not self._record_last_job():
            # A run that is asked for meanwhile starts when this one has ended.
            return
        if reason := stopped_reason(self.row):
            self._stop(reason)
            return
        try:
            skipped, failure = self._start(), None
        except Exception as error:
            # An outage is waited out. One model's own fault must not hold up the others.
            if (problem := to_service_error(error)).status == 503:
                raise
            skipped = failure = problem.detail
        if skipped is not None and (self.is_due or skipped != self.row.last_skipped):
            self._skip(skipped, failure)

    def _next_at(self) -> datetime | None:
        if not self.is_due:
            return self.row.next_at  # type: ignore[no-any-return]
        return next_time(self.row.cron, now()) if self.row.cron else None

    def _skip(self, reason: str, failure: str | None) -> None:
        with self.database.exclusive() as connection:
            values = {"next_at": self._next_at(), "last_skipped": reason}
            if not connection.execute(self.update.values(values)).rowcount:
                return
            if failure is not None:
                detail = f"The schedule could not start a job. {failure}"
                open_alert(connection, self.row.model_id, "schedule_failed", detail)
            elif not self.progress.failures:
                resolve_alert(connection, self.row.model_id, "schedule_failed")

    def _stop(self, reason: str) -> None:
        row = self.row
        with self.database.read() as connection:
            if find_open(connection, row.model_id, "schedule_stopped") and not self.is_due:
                return
        try:
            next_at = self._next_at()
        except ValueError:
            next_at = now() + timedelta(days=1)
        with self.database.exclusive() as connection:
            same = self.update.filter_by(key_id=row.key_id)
            if connection.execute(same.values(next_at=next_at, last_skipped=reason)).rowcount:
                open_alert(connection, row.model_id, "schedule_stopped", reason)
                logger.warning("The model '%s' was not retrained. %s", row.name, reason)

    def _record_last_job(self) -> bool:
        """Store how the last job ended. False if it still runs, or another worker stored it."""
        job = self.database.query(jobs.select().filter_by(id=self.row.last_job)).first()
        if job is not None and job.state in ACTIVE:
            return False
        ended, progress = None if job is None else LastRun.of(job), self.progress
        progress.failures = progress.failures + 1 if ended and ended.outcome == "failed" else 0
        progress.waits = bool(ended and IS_ON_TRIAL in (ended.detail or ""))
        values = {"is_running": False, "progress": progress.model_dump(mode="json")}
        values |= {"last_run": ended and ended.model_dump(mode="json")}
        with self.database.exclusive() as connection:
            if not connection.execute(
                self.update.where(schedules.c.is_running).values(values)
            ).rowcount:
                return False
            if ended is not None and ended.outcome not in ("cancelled", "nothing_new"):
                self._update_alerts(connection, ended)
        return True

    def _update_alerts(self, connection: sa.Connection, ended: LastRun) -> None:
        model_id = self.row.model_id
        if ended.outcome == "failed":
            detail = f"The scheduled job {ended.job} failed. {ended.detail}"
            open_alert(connection, model_id, "schedule_failed", detail)
            return
        resolve_alert(connection, model_id, "schedule_failed")
        uploads = schedule_uploads.c
        newest = sa.select(sa.func.max(uploads.id)).filter_by(model_id=model_id)
        newest = newest.group_by(uploads.table, uploads.log_key)
        held = sa.select(uploads.id).filter_by(model_id=model_id, state="held_back")
        if any(x.state == "held_back" for x in (ended.history.uploads if ended.history else ())):
            return
        if ended.outcome == "not_live" and not self.progress.waits:
            open_alert(connection, model_id, "schedule_held_back", str(ended.detail), ended.version)
        elif connection.scalar(held.where(uploads.id.in_(newest))) is None:
            resolve_alert(connection, model_id, "schedule_held_back")

    def _start(self) -> str | None:
        """Returns why no job was started, where one was called for."""
        row, progress = self.row, self.progress
        with self.database.read() as connection:
            decay = find_open(connection, row.model_id, "decay") if row.on_decay else None
            if not (self.is_due or decay):
                return None
            principal = keys.principal_of(keys.require_valid(connection, row.key_id))
        live = get_version(self.database, row.name, LIVE)
        if not self.is_due and decay is not None and decay.version not in (None, live.version):
            return None
        elapsed = now() - progress.started_at if progress.started_at else _PAUSE
        backoff = min(timedelta(seconds=3 ** min(progress.failures, 9)), _PAUSE)
        if progress.failures > 1 and elapsed < backoff:
            return "The last jobs failed, so the next one waits."
        with self.database.read() as connection:
            has_waited = progress.waits and not versions_on_trial(connection, row.model_id)
            planner = RunPlanner(connection, row, principal, live)
            tables, others = planner.attribute_tables()
            outcomes = outcomes_revision(connection, row.model_id) if row.outcomes else 0
            if outcomes and (outcomes != progress.outcomes or progress.failures):
                # The job finds the name of the key.
                others.append(Upload(new_id(), log_key="key"))
            is_changed = (
                row.activity != progress.activity or row.window_days != progress.window_days
            )
            has_news = is_changed or has_waited or progress.failures > 0
            run = planner.plan(has_news, others)
        if run is None:
            return _NOTHING_NEW
        # Feedback and outcomes trickle in, and must not start a job each.
        is_repeat = decay is not None and decay.id == progress.decay_alert and elapsed < _PAUSE
        has_new_file = any(x.state == "new" and not x.log_key for x in run.uploads)
        if is_repeat and not (self.is_due or progress.failures or has_new_file):
            return None
        progress.activity, progress.window_days = row.activity, row.window_days
        progress.outcomes = outcomes
        progress.started_at, progress.decay_alert = now(), decay and decay.id
        run.has_decayed = decay is not None and decay.version in (None, live.version)
        self._submit(principal, live, run, tables)
        return None

    def _submit(
        self, principal: Principal, live: VersionRecord, run: ScheduleRun, tables: dict[str, str]
    ) -> None:
        request = _request_like(live, {"dataset": live.dataset or run.history, **tables})
        if request.has_table:
            _drop_unused(self.database, principal, request, Situation.of(live, live.task))
        read = {*filter(None, [run.history]), *(x.id for x in run.uploads if not x.log_key)}

        def record(connection: sa.Connection, job_id: str) -> None:
            values = {"last_job": job_id, "is_running": True, "last_skipped": None}
            values |= {
                "next_at": self._next_at(),
                "progress": self.progress.model_dump(mode="json"),
            }
            if not connection.execute(self.update.values(values)).rowcount:
                raise Conflict("run_taken", "Another worker has started this run.")
            stored = run.model_dump(mode="json")
            connection.execute(jobs.update().filter_by(id=job_id).values(schedule_run=stored))
            for dataset_id in read - set(request.dataset_ids().values()):
                dataset_store.find(connection, dataset_id, None)
                connection.execute(
                    job_datasets.insert().values(job_id=job_id, dataset_id=dataset_id)
                )

        caller = ScheduleCaller(**asdict(principal), copied_version=live.version)
        submission = Submission(
            self.settings, self.database, self.queue, caller, self.row.name, None
        )
        submission.submit("train", request, live.family, on_insert=record)


def run_due(settings: Settings, database: Database, queue: Producer) -> None:
    """Runs missed while no worker was up become one."""
    with database.read() as connection:
        rows = connection.execute(_NEEDS_ATTENTION, {"now": now()}).all()
    for row in rows:
        _ScheduleCheck(settings, database, queue, row).run()


def _request_like(live: VersionRecord, tables: Mapping[str, str | None]) -> TrainRequest:
    """The live version's train request, for new tables.

    Its columns and types are pinned, so that a new upload cannot change what callers send.
    Params that it left unset are tuned again, on the longer history.
    """
    fields: dict[str, Any] = dict(live.request)
    fields |= {**tables, "promote": "if_better", "force": False}
    if fields["dataset"] is None and fields["rating"] is None:
        # Ratings may have begun to come since, and must not be read as counts.
        del fields["rating"]
    if live.feedback is None:
        fields["types"] = fields["types"] | {spec.name: spec.type for spec in live.inputs}
    if "features" in fields and fields["features"] is None:
        fields |= {"features": [spec.name for spec in live.inputs], "leave_out": []}
    if "positive" in fields:
        fields["positive"] = live.positive
    request: TrainRequest = FAMILIES[live.family].request.model_validate(fields)
    return request


def _drop_unused(
    database: Database, principal: Principal, request: TrainRequest, case: Situation
) -> None:
    """An earlier release let params pass that have no effect, and its schedules must go on."""
    ids = request.dataset_ids().items()
    profiles: dict[str, Profile] = {x: dataset_store.get(database, y, principal) for x, y in ids}
    profiles["dataset"] = profiles["dataset"].retyped(request.types)
    searched = [variant.params for variant in request.search_extremes(profiles)]
    request.params = request.params.without_unused(case, searched)
