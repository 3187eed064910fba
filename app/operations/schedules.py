"""Retrain a model on a cron schedule, from the newest upload of a dataset name."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from croniter import CroniterError, croniter
from pydantic import Field, field_validator

from app.access import keys
from app.access.principal import Principal
from app.datasets import store as dataset_store
from app.db.database import Database
from app.db.schema import ACTIVE, jobs, models, now, schedules
from app.errors import Conflict, NotFound, explain
from app.jobs.queue.durable import Producer
from app.jobs.submit import Submission
from app.names import LIVE, Title
from app.registry.records import VersionRecord, find_model, get_version
from app.settings import Settings
from models.catalog import FAMILIES
from models.shapes import Record, Strict
from models.tables.columns import Profile
from models.tasks.params import Situation
from models.tasks.requests import TrainRequest


class ScheduleRequest(Strict):
    cron: Title
    """Five fields, in UTC, such as `0 3 * * *`. A sixth gives seconds."""
    dataset: Title
    """The name under which fresh data is uploaded."""

    @field_validator("cron")
    @classmethod
    def _fires(cls, cron: str) -> str:
        try:
            _next_time(cron)
        except CroniterError, ValueError, LookupError, OverflowError:
            raise ValueError("this is not a cron expression that ever fires") from None
        return cron


class Schedule(Record):
    cron: str
    dataset: str
    next_at: datetime
    last_job: str | None
    last_skipped: str | None = Field(None, description="Why the last run trained nothing.")


def _next_time(cron: str) -> datetime:
    moment: datetime = croniter(cron, now(), max_years_between_matches=8).get_next(datetime)
    return moment


def put(database: Database, name: str, request: ScheduleRequest, key_id: str) -> Schedule:
    with database.exclusive() as connection:
        of_model = {"model_id": find_model(connection, name).id}
        connection.execute(schedules.delete().filter_by(**of_model))
        values = {"key_id": key_id, "next_at": _next_time(request.cron), **of_model}
        insert = schedules.insert().values(request.model_dump() | values).returning(schedules)
        return Schedule(**connection.execute(insert).one()._mapping)


def get(database: Database, name: str) -> Schedule:
    with database.read() as connection:
        model = find_model(connection, name)
        row = connection.execute(schedules.select().filter_by(model_id=model.id)).first()
    if row is None:
        raise NotFound("no_schedule", f"The model '{name}' has no schedule.")
    return Schedule(**row._mapping)


def delete(database: Database, name: str) -> None:
    with database.write() as connection:
        connection.execute(schedules.delete().filter_by(model_id=find_model(connection, name).id))


def run_due(settings: Settings, database: Database, queue: Producer) -> None:
    """Every worker calls this. Runs missed while none was up become one."""
    due = sa.select(schedules, models.c.name, models.c.activity).join(models)
    due = due.where(schedules.c.next_at <= now())
    rows = database.query(due).all()
    for row in rows:
        try:
            outcome = _retrain(settings, database, queue, row) | {"last_skipped": None}
        except Exception as error:
            if (problem := explain(error)).status >= 500:
                raise
            outcome = {"last_skipped": problem.detail}
        same_run = schedules.update().filter_by(model_id=row.model_id, next_at=row.next_at)
        database.execute(same_run.values(next_at=_next_time(row.cron), **outcome))


def _retrain(
    settings: Settings, database: Database, queue: Producer, row: sa.Row[Any]
) -> dict[str, Any]:
    with database.read() as connection:
        principal = {x.key_id: x for x in keys.principals(connection).values()}.get(row.key_id)
        last_state = connection.scalar(sa.select(jobs.c.state).filter_by(id=row.last_job))
    if principal is None:
        raise Conflict("key_revoked", "The key that set this schedule is revoked. Set it again.")
    if last_state in ACTIVE:
        raise Conflict("still_training", "The run before had not ended.")
    if not (newest := dataset_store.newest_for(database, principal, row.dataset, row.name)):
        raise NotFound("dataset_not_found", f"No dataset is named '{row.dataset}'.")
    live, source = get_version(database, row.name, LIVE), f"{newest}/{row.activity}"
    if source in (row.last_source if last_state != "failed" else None, f"{live.dataset}/0"):
        raise Conflict("nothing_new", "There is no new upload and no new feedback.")
    # Workers that find the same run due submit it under one key, and so get one job.
    run_key = f"{row.model_id}@{row.next_at}"
    submission = Submission(settings, database, queue, principal, row.name, run_key)
    request = _request_like(live, newest)
    _drop_unused(database, principal, request, Situation.of(live, live.task))
    job = submission.submit("train", request, live.family)
    return {"last_job": job.id, "last_source": source}


def _request_like(live: VersionRecord, dataset: str) -> TrainRequest:
    """With the same columns and types, so that a new upload cannot change what callers send."""
    fields: dict[str, Any] = dict(live.request)
    fields |= {"dataset": dataset, "promote": "if_better", "force": False}
    if live.feedback is None:
        fields["types"] = fields["types"] | {spec.name: spec.type for spec in live.inputs}
    if "features" in fields and fields["features"] is None:
        fields["features"] = [spec.name for spec in live.inputs]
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
