"""Schedules as the API sets and shows them."""

from datetime import datetime
from typing import Any, Literal, Self

import sqlalchemy as sa
from pydantic import Field, field_validator, model_validator

from app.access import keys
from app.alerts.records import resolve_alert
from app.db import schema
from app.db.database import Database
from app.db.schema import ACTIVE, datasets, jobs, now, schedule_uploads, schedules
from app.errors import Conflict, NotFound
from app.jobs.kinds.scheduled import HELD_BACK, NOTHING_NEW
from app.jobs.kinds.shapes import HistoryResult
from app.names import LIVE, Name, Title
from app.operations.cron import next_time
from app.registry.records import find_model, find_version
from models.shapes import Record, Strict

WITH_KEY = sa.select(schedules, schema.keys.c.revoked_at, schema.keys.c.expires_at).join(
    schema.keys
)
_MOST_LISTED = 100


class ScheduleRequest(Strict):
    cron: Title | None = None
    """Five fields, in UTC, such as `0 3 * * *`. A sixth gives seconds."""
    dataset: Title | None = None
    """The name under which fresh data is uploaded."""
    keep_history: bool = True
    """False trains on the newest upload alone."""
    window_days: float | None = Field(None, gt=0, le=1e6)
    """Train on the rows of the last so many days: by the table's time, else by their arrival."""
    outcomes: bool | None = None
    """Learn from the logged rows that have an outcome. Default: where there is no `dataset`."""
    on_decay: bool = False
    """Also run when the live version has a `decay` alert and there is new data."""

    @field_validator("cron")
    @classmethod
    def _fires(cls, cron: str | None) -> str | None:
        if cron is not None:
            next_time(cron, now())
        return cron

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.cron is None and not self.on_decay:
            raise ValueError('give a `cron`, or "on_decay": true, or both')
        if self.outcomes is None:
            self.outcomes = self.dataset is None
        if self.outcomes and not self.keep_history:
            raise ValueError("outcomes need the history. Limit it with `window_days` instead")
        return self


class AcceptRequest(Strict):
    dataset: Name | None = None
    """The id of an upload that was held back. Default: the newest."""
    replace_history: bool = False
    """Start the history anew with it, as its rows contradict the old ones."""


class LastRun(Record):
    job: str
    outcome: Literal[
        "running", "live", "not_live", "held_back", "nothing_new", "failed", "cancelled"
    ]
    detail: str | None = Field(None, description="Why no new version went live.")
    version: int | None
    history: HistoryResult | None
    finished_at: datetime | None

    @classmethod
    def of(cls, job: sa.Row[Any]) -> LastRun:
        outcome, detail = "running" if job.state in ACTIVE else job.state, None
        if job.state == "succeeded":
            outcome, detail = (
                "live" if job.result["live"] else "not_live",
                job.result["not_promoted"],
            )
        elif job.error:
            outcome = (
                job.error["code"] if job.error["code"] in (HELD_BACK, NOTHING_NEW) else outcome
            )
            detail = job.error["detail"]
        fields = {"outcome": outcome, "history": (job.schedule_run or {}).get("result")}
        return cls(
            job=job.id, detail=detail, version=job.version, finished_at=job.finished_at, **fields
        )


class HeldBack(Record):
    dataset: str
    detail: str


class Schedule(Record):
    cron: str | None
    dataset: str | None
    keep_history: bool
    window_days: float | None
    outcomes: bool
    on_decay: bool
    next_at: datetime | None
    last_job: str | None
    last_run: LastRun | None = Field(None, description="What the last job did.")
    last_skipped: str | None = Field(None, description="Why the last run started no job.")
    held_back: list[HeldBack] = Field([], description="Uploads that were, the newest first.")
    stopped_reason: str | None = Field(None, description="Why it runs no more. Null while it runs.")


def stopped_reason(row: sa.Row[Any]) -> str | None:
    if ended := keys.how_ended(row):
        return f"The key that set this schedule {ended}. Set it again with another key."
    try:
        if row.cron is not None:
            next_time(row.cron, now())
    except ValueError as error:
        return f"The schedule cannot run, as {error}. Set it again."
    return None


def _find(connection: sa.Connection, name: str) -> sa.Row[Any]:
    of_model = schedules.c.model_id == find_model(connection, name).id
    if (row := connection.execute(WITH_KEY.where(of_model)).first()) is None:
        raise NotFound("no_schedule", f"The model '{name}' has no schedule.")
    return row


def _held_back(model_id: str) -> sa.Select[Any, Any]:
    uploads = schedule_uploads.c
    query = sa.select(uploads.id, uploads.detail).filter_by(model_id=model_id, state="held_back")
    exists = uploads.id.in_(sa.select(datasets.c.id)) | uploads.log_key.is_not(None)
    return query.where(exists).order_by(uploads.id.desc())


def _shown(connection: sa.Connection, name: str) -> Schedule:
    row = _find(connection, name)
    held = connection.execute(_held_back(row.model_id).limit(_MOST_LISTED))
    fields = {**row._mapping, "held_back": [HeldBack(dataset=x, detail=y) for x, y in held]}
    if job := connection.execute(jobs.select().filter_by(id=row.last_job)).first():
        fields["last_run"] = LastRun.of(job)
    return Schedule(**fields, stopped_reason=stopped_reason(row))


def put(database: Database, name: str, request: ScheduleRequest, key_id: str) -> Schedule:
    """A schedule that is set again keeps its history."""
    with database.exclusive() as connection:
        key_id = keys.owner_id(connection, keys.require_valid(connection, key_id))
        # A schedule repeats the request of `live`.
        model_id = find_version(connection, find_model(connection, name), LIVE).model_id
        of_model = {"model_id": model_id}
        next_at = request.cron and next_time(request.cron, now())
        values = request.model_dump() | {"key_id": key_id, "next_at": next_at, "last_skipped": None}
        if not connection.execute(schedules.update().filter_by(**of_model).values(values)).rowcount:
            connection.execute(schedules.insert().values(values | of_model))
        resolve_alert(connection, model_id, "schedule_stopped")
        return _shown(connection, name)


def get(database: Database, name: str) -> Schedule:
    with database.read() as connection:
        return _shown(connection, name)


def accept(database: Database, name: str, request: AcceptRequest) -> Schedule:
    """The schedule runs at once, and takes the upload unchecked."""
    with database.exclusive() as connection:
        of_model = {"model_id": _find(connection, name).model_id}
        query = _held_back(**of_model)
        if request.dataset is not None:
            query = query.where(schedule_uploads.c.id == request.dataset)
        if (held := connection.scalar(query)) is None:
            detail = "The schedule has held back no such upload. Its `held_back` lists them."
            raise Conflict("not_held_back", detail)
        state = "replacing" if request.replace_history else "accepted"
        connection.execute(
            schedule_uploads.update().filter_by(id=held, **of_model).values(state=state)
        )
        connection.execute(schedules.update().filter_by(**of_model).values(next_at=now()))
        return _shown(connection, name)


def delete(database: Database, name: str) -> None:
    with database.exclusive() as connection:
        model_id = find_model(connection, name).id
        connection.execute(schedules.delete().filter_by(model_id=model_id))
        for kind in ("schedule_failed", "schedule_stopped", "schedule_held_back"):
            resolve_alert(connection, model_id, kind)
