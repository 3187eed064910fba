"""Retrain a model on a cron schedule, from the newest upload of a dataset name."""

from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from pydantic import Field, field_validator

from app.access import keys
from app.access.principal import Principal
from app.datasets import store as dataset_store
from app.db import schema
from app.db.database import Database
from app.db.schema import ACTIVE, jobs, models, now, schedules
from app.errors import Conflict, NotFound, explain, logger
from app.jobs.kinds.checks import ScheduleCaller
from app.jobs.queue.durable import Producer
from app.jobs.submit import Submission
from app.names import LIVE, Title
from app.operations.cron import next_time
from app.registry.records import VersionRecord, find_model, get_version
from app.settings import Settings
from models.catalog import FAMILIES
from models.shapes import Record, Strict
from models.tables.columns import Profile
from models.tasks.params import Situation
from models.tasks.requests import TrainRequest

WITH_KEY = sa.select(schedules, schema.keys.c.revoked_at, schema.keys.c.expires_at).join(
    schema.keys
)


class ScheduleRequest(Strict):
    cron: Title
    """Five fields, in UTC, such as `0 3 * * *`. A sixth gives seconds."""
    dataset: Title
    """The name under which fresh data is uploaded."""

    @field_validator("cron")
    @classmethod
    def _fires(cls, cron: str) -> str:
        next_time(cron, now())
        return cron


class Schedule(Record):
    cron: str
    dataset: str
    next_at: datetime
    last_job: str | None
    last_skipped: str | None = Field(None, description="Why the last run trained nothing.")
    stopped_reason: str | None = Field(None, description="Why it runs no more. Null while it runs.")


def stopped_reason(row: sa.Row[Any]) -> str | None:
    if ended := keys.how_ended(row):
        return f"The key that set this schedule {ended}. Set it again with another key."
    try:
        next_time(row.cron, now())
    except ValueError as error:
        return f"The schedule cannot run, as {error}. Set it again."
    return None


def put(database: Database, name: str, request: ScheduleRequest, key_id: str) -> Schedule:
    with database.exclusive() as connection:
        keys.require_valid(connection, key_id)
        of_model = {"model_id": find_model(connection, name).id}
        connection.execute(schedules.delete().filter_by(**of_model))
        values = {"key_id": key_id, "next_at": next_time(request.cron, now()), **of_model}
        insert = schedules.insert().values(request.model_dump() | values).returning(schedules)
        return Schedule(**connection.execute(insert).one()._mapping)


def get(database: Database, name: str) -> Schedule:
    with database.read() as connection:
        model = find_model(connection, name)
        row = connection.execute(WITH_KEY.where(schedules.c.model_id == model.id)).first()
    if row is None:
        raise NotFound("no_schedule", f"The model '{name}' has no schedule.")
    return Schedule(**row._mapping, stopped_reason=stopped_reason(row))


def delete(database: Database, name: str) -> None:
    with database.write() as connection:
        connection.execute(schedules.delete().filter_by(model_id=find_model(connection, name).id))


def run_due(settings: Settings, database: Database, queue: Producer) -> None:
    """Every worker calls this. Runs missed while none was up become one."""
    due = WITH_KEY.add_columns(models.c.name, models.c.activity).join_from(schedules, models)
    for row in database.query(due.where(schedules.c.next_at <= now())).all():
        same_run = schedules.update().filter_by(model_id=row.model_id, next_at=row.next_at)
        if reason := stopped_reason(row):
            if database.execute(same_run.values(next_at=_next_warning(row), last_skipped=reason)):
                logger.warning("The model '%s' was not retrained. %s", row.name, reason)
            continue
        try:
            outcome = _retrain(settings, database, queue, row) | {"last_skipped": None}
        except Exception as error:
            # An outage is waited out. One model's own fault must not hold up the others.
            if (problem := explain(error)).status > 500:
                raise
            outcome = {"last_skipped": problem.detail}
        database.execute(same_run.values(next_at=next_time(row.cron, now()), **outcome))


def _next_warning(row: sa.Row[Any]) -> datetime:
    try:
        return next_time(row.cron, now())
    except ValueError:
        return now() + timedelta(days=1)


def _retrain(
    settings: Settings, database: Database, queue: Producer, row: sa.Row[Any]
) -> dict[str, Any]:
    with database.read() as connection:
        principal = keys.principal_of(keys.require_valid(connection, row.key_id))
        last_state = connection.scalar(sa.select(jobs.c.state).filter_by(id=row.last_job))
    if last_state in ACTIVE:
        raise Conflict("still_training", "The run before had not ended.")
    if not (newest := dataset_store.newest_for(database, principal, row.dataset, row.name)):
        raise NotFound("dataset_not_found", f"No dataset is named '{row.dataset}'.")
    live, source = get_version(database, row.name, LIVE), f"{newest}/{row.activity}"
    if source in (row.last_source if last_state != "failed" else None, f"{live.dataset}/0"):
        raise Conflict("nothing_new", "There is no new upload and no new feedback.")
    # Workers that find the same run due submit it under one key, and so get one job.
    run_key = f"{row.model_id}@{row.next_at}"
    caller = ScheduleCaller(**asdict(principal), copied_version=live.version)
    submission = Submission(settings, database, queue, caller, row.name, run_key)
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
