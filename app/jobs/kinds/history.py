"""The first step of a scheduled training: take the new uploads into the history, and store that."""

import time
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.access import keys
from app.alerts.records import open_alert
from app.datasets.derived import stage_derived
from app.datasets.tables import StoredTable
from app.db import blobs, schema
from app.db.schema import datasets, job_datasets, jobs, schedule_uploads, schedules
from app.jobs.kinds.checks import ScheduleCaller, SubmitChecks
from app.jobs.kinds.context import JobContext
from app.jobs.kinds.reading import warn_about_erased
from app.jobs.kinds.scheduled import HELD_BACK, NOTHING_NEW, ScheduleRun, history_name
from app.jobs.kinds.shapes import HistoryResult, UploadResult
from app.jobs.queue.attempt import Superseded
from app.predictions.export import labelled_frames
from app.registry.records import find_model, get_version, read_version
from models.catalog import FAMILIES
from models.retraining.columns import renamed
from models.retraining.history import History, as_runs
from models.retraining.intake import Intake, judge_attributes
from models.retraining.logged import logged_table
from models.retraining.roles import find_roles
from models.retraining.target_checks import scorer_of
from models.retraining.uploads import Upload
from models.tables.table import Table


class _HistoryUpdate:
    """Judges a schedule's waiting uploads, and stores the history with the accepted ones."""

    def __init__(self, context: JobContext, run: ScheduleRun) -> None:
        self.context, self.run, self.job = context, run, context.job
        self.database = context.database
        self.request = FAMILIES[self.job.family].request.model_validate(self.job.request)
        self.live = get_version(self.database, self.job.model, run.version)
        with self.database.read() as connection:
            self.of_model = {"model_id": find_model(connection, self.job.model).id}
            key = connection.execute(schema.keys.select().filter_by(id=self.job.key_id)).one()
            rows = connection.execute(schedule_uploads.select().filter_by(**self.of_model))
            known = {x["id"]: Upload.of(x) for x in rows.mappings()}
            ids = [x.id for x in known.values() if x.state != "taken" and not x.log_key]
            stored = set(connection.scalars(sa.select(datasets.c.id).where(datasets.c.id.in_(ids))))
        self.caller = ScheduleCaller(**asdict(keys.principal_of(key)), copied_version=run.version)
        self.judged: list[Upload] = []
        for deleted in (known[x] for x in set(ids) - stored):
            self.judged += [deleted] * deleted.is_waiting
            # Without a cause it confirms no change, but its rows are still kept out.
            deleted.state, deleted.cause, deleted.detail = "held_back", None, "It was deleted."
        if run.restarts:
            known = {x.id: x for x in known.values() if x.state != "taken"}
        for new in run.uploads:
            if new.id not in known or new.state != "new":
                known[new.id] = replace(new)
        self.uploads = sorted(known.values(), key=lambda x: x.id)

    def _checks(self, connection: sa.Connection) -> SubmitChecks:
        job = self.job
        return SubmitChecks(connection, self.context.settings, self.caller, job.model, job.family)

    def _row(self, dataset_id: str | None) -> sa.Row[Any] | None:
        return self.database.query(datasets.select().filter_by(id=dataset_id)).first()

    def _read(self, dataset_id: str, field: str = "dataset") -> History:
        """Under the request's names for its columns, and without erased users."""
        job, row = self.job, self._row(dataset_id)
        if row is not None and self.live.feedback and field != "items":
            with self.database.exclusive() as connection:
                self._checks(connection).link_users(self.request, row, field)
        stored = StoredTable(self.database, dataset_id, job.model)
        table, places = stored.with_positions()
        if dataset_id != self.run.history and len(table):
            warn_about_erased(self.context, stored, len(table), field)
        if field == "dataset":
            roles = find_roles(self.live, self.request, None)
            named = renamed(table, roles.needed + list(self.request.types))
            types = {x: kind for x, kind in self.request.types.items() if x in named.frame}
            codes = filter(None, (*roles.ids, roles.basket))
            types |= {x: "category" for x in codes if x in named.frame}
            table = Table(named.frame, named.profile.retyped(types))
        assert row is not None
        arrivals = np.full(len(table), row.created_at.timestamp())
        if dataset_id == self.run.history and self.run.arrivals:
            counts, times = zip(*self.run.arrivals, strict=True)
            arrivals = np.repeat(times, counts)[places]
        return History(table, arrivals, dataset_id, places)

    def _read_log(self, upload: Upload) -> History:
        history = self.intake.history.table
        if not (frames := list(labelled_frames(self.database, self.of_model["model_id"]))):
            upload.log_key = history.frame.columns[0]
            return History(history.take(none := np.arange(0)), none, None, none)
        table = logged_table(pl.concat(frames, how="vertical_relaxed"), history, self.intake.roles)
        upload.log_key = table.frame.columns[0]
        return History(table, np.full(len(table), time.time()), None, np.arange(0))

    def _read_upload(self, upload: Upload) -> History:
        if upload.log_key:
            return self._read_log(upload)
        rows, row = self._read(upload.id), self._row(upload.id)
        parent = self._row(row and row.appended_to)
        known = {self.run.history, *(x.id for x in self.uploads)}
        if parent is None or parent.id not in known or not self.run.keep_history:
            return rows
        # The rows that it was appended to have been judged already.
        return rows.take(np.flatnonzero(rows.places >= parent.rows))

    def _validate(self, table: Table) -> None:
        self.request.model_copy(deep=True).resolve({"dataset": table.profile}, self.job.task)

    @cached_property
    def intake(self) -> Intake:
        assert self.run.history is not None
        start = self._read(self.run.history)
        score = None
        if not self.live.feedback:
            score = scorer_of(
                read_version(self.database, self.job.model, self.live.version), self.live
            )
        roles = find_roles(self.live, self.request, start.table)
        uploads = [x for x in self.uploads if x.table == "dataset"]
        return Intake(
            start,
            roles,
            uploads,
            self._read_upload,
            score,
            self._validate,
            self.run.keep_history,
            self.run.has_decayed,
        )

    def _update_attribute_tables(self) -> None:
        """Point the request's other tables, such as `items`, at their newest accepted uploads."""
        for field, current in self.request.dataset_ids().items():
            if field == "dataset":
                continue
            uploads = [x for x in self.uploads if x.table == field]
            for upload in (x for x in uploads if x.is_waiting):
                old, new = (self._read(x, field).table for x in (current, upload.id))
                column = self.request.id_column(old.profile, field[:-1])  # type: ignore[attr-defined]
                judge_attributes(upload, uploads, old, new, column)
                self.judged.append(upload)
                if upload.state == "taken":
                    setattr(self.request, field, current := upload.id)

    def _store(self, history: History, may_rewrite: bool) -> str:
        """The id of a dataset with just these rows."""
        base = None
        if history.source is not None:
            base = StoredTable(self.database, history.source, self.job.model)
            is_alike = history.table.frame.columns == [x.name for x in base.profile.columns]
            if is_alike and len(history.places) == len(history.table) == base.profile.rows:
                return base.id
            # Once most of a chain is left out, a copy lets it be freed.
            is_sparse = may_rewrite and 2 * len(history.places) < sum(base.part_rows)
            if is_sparse or base.pieces or not is_alike:
                base = None
        with blobs.writing(self.database) as blob:
            staged = stage_derived(blob, history.table, base, history.places)
            with self.database.exclusive() as connection:
                self.context.attempt.update(connection, stage="history")
                saved = staged.save(connection, history_name(self.job.model), self.job.key_id)
                connection.execute(
                    job_datasets.insert().values(job_id=self.job.id, dataset_id=saved.id)
                )
                if self.live.feedback:
                    row = connection.execute(datasets.select().filter_by(id=saved.id)).one()
                    self._checks(connection).link_users(self.request, row, "dataset")
        return saved.id

    def _merge(self) -> tuple[dict[str, Any], HistoryResult]:
        """Returns the schedule's new columns, and the result without its uploads."""
        if self.run.history is None:
            return {"history": None, "arrivals": None}, HistoryResult(dataset=None, rows=0, kept=0)
        waiting = [x for x in self.uploads if x.table == "dataset" and x.is_waiting]
        newest = self._row(waiting[-1].id if waiting else self.run.history)
        if newest is not None and newest.location is not None:
            # A location holds a whole table, which no one process may be able to read.
            for upload in waiting:
                upload.state = "taken"
            self.judged += waiting
            self.request.dataset = newest.id
            found = HistoryResult(
                dataset=newest.id, rows=newest.rows, kept=0 if waiting else newest.rows
            )
            return {"history": newest.id, "arrivals": None}, found
        intake = self.intake
        history = intake.run()
        self.judged += intake.judged.values()
        whole = self._store(history, may_rewrite=True)
        history = replace(history, source=whole, places=np.arange(len(history.table)))
        trained = history.window(self.run.window_days, intake.roles.time)
        self.request.dataset = self._store(trained, may_rewrite=False)
        taken = [x for x in intake.judged.values() if x.state == "taken"]
        counts = {x: sum(getattr(y, x) for y in taken) for x in ("added", "replaced", "removed")}
        found = HistoryResult(
            dataset=whole,
            rows=len(trained.table),
            kept=max(len(history.table) - counts["added"] - counts["replaced"], 0),
            outside_window=len(history.table) - len(trained.table),
            **counts,
        )
        return {"history": whole, "arrivals": as_runs(history.arrivals)}, found

    def _update_schedule(self, connection: sa.Connection, values: dict[str, Any]) -> None:
        """Store the new history and the verdicts, unless the schedule was deleted or replaced."""
        this = schedules.update().filter_by(last_job=self.job.id, **self.of_model)
        if not connection.execute(this.values(since=self.run.since, **values)).rowcount:
            return
        forget = schedule_uploads.delete().filter_by(**self.of_model)
        if self.run.restarts:
            connection.execute(forget.filter_by(state="taken"))
        passed = (x for x in self.run.uploads if x.state == "taken")
        for upload in {x.id: x for x in (*passed, *self.judged)}.values():
            connection.execute(forget.filter_by(id=upload.id))
            connection.execute(schedule_uploads.insert().values(asdict(upload) | self.of_model))
        if held := self._held_back_message():
            open_alert(connection, self.of_model["model_id"], "schedule_held_back", held)

    def _held_back_message(self) -> str:
        held = [
            f"{x.label} was held back. {x.detail}" for x in self.judged if x.state == "held_back"
        ]
        remedy = "Upload a corrected file, or if this one is right, have the schedule accept it."
        return " ".join([*held[-3:], remedy]) if held else ""

    def finish(self) -> None:
        values, found = self._merge()
        self._update_attribute_tables()
        found.uploads = [UploadResult(**asdict(x), dataset=x.id) for x in self.judged]
        has_news = self.run.has_news or any(x.state == "taken" for x in self.judged)
        warnings = [*self.context.warnings, *filter(None, [self._held_back_message()])]
        run = self.run.model_copy(update={"result": found, "warnings": warnings})
        with self.database.exclusive() as connection:
            self._update_schedule(connection, values)
            changes: dict[str, Any] = {"schedule_run": run.model_dump(mode="json")}
            if has_news:
                self._checks(connection).train(self.request)
                changes["request"] = self.request.model_dump(mode="json", exclude={"rows"})
                used = job_datasets.select().filter_by(job_id=self.job.id)
                linked = {x.dataset_id for x in connection.execute(used)}
                for dataset_id in {*self.request.dataset_ids().values()} - linked:
                    link = {"job_id": self.job.id, "dataset_id": dataset_id}
                    connection.execute(job_datasets.insert().values(link))
            else:
                error = {"code": HELD_BACK, "detail": self._held_back_message()}
                if not self.judged:
                    error = {"code": NOTHING_NEW, "detail": "The log has no new outcome."}
                changes |= {"state": "failed" if self.judged else "cancelled", "error": error}
                changes["finished_at"] = schema.now()
            self.context.attempt.update(connection, **changes)
        if not has_news:
            raise Superseded  # The job has ended.


def update_history(context: JobContext) -> ScheduleRun:
    """Update the history and point the job's request at it. A retried job skips this."""
    if (run := ScheduleRun(**context.job.schedule_run)).result is None:
        _HistoryUpdate(context, run).finish()
        context.job = context.database.query(jobs.select().filter_by(id=context.job.id)).one()
        run = ScheduleRun(**context.job.schedule_run)
    context.warnings = list(run.warnings)
    return run
