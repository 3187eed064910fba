"""Read, list, cancel and delete jobs."""

from typing import Annotated, Any

import sqlalchemy as sa

from app.access.principal import Principal
from app.db import blobs
from app.db.database import Database
from app.db.paging import Page, Paging, fetch_page
from app.db.schema import ACTIVE, JobState, job_events, jobs, now
from app.errors import Conflict, NotFound
from app.jobs.kinds import KINDS
from app.jobs.kinds.shapes import JobOf
from app.names import Name, VersionNumber
from models.shapes import DescribedAs

JobRecord = JobOf[dict[str, Any]]
type Job = Annotated[JobRecord, DescribedAs.one_of([x.job for x in KINDS.values()], "kind")]


class JobFilter(Paging):
    model: Name | None = None
    state: JobState | None = None
    kind: Name | None = None
    version: VersionNumber | None = None


def _visible(principal: Principal) -> Any:
    everything = jobs.select()
    names = principal.models
    return everything if names is None else everything.where(jobs.c.model.in_(names))


def _find(connection: sa.Connection, job_id: str, principal: Principal) -> Job:
    if (row := connection.execute(_visible(principal).where(jobs.c.id == job_id)).first()) is None:
        raise NotFound("job_not_found", f"There is no job with the id '{job_id}'.")
    return JobRecord(**row._mapping)


def get(database: Database, job_id: str, principal: Principal) -> Job:
    with database.read() as connection:
        return _find(connection, job_id, principal)


def page(database: Database, principal: Principal, wanted: JobFilter) -> Page[Job]:
    filters = wanted.model_dump(exclude={"limit", "cursor"}, exclude_none=True)
    query = _visible(principal).filter_by(parent_id=None, **filters)
    with database.read() as connection:
        return fetch_page(connection, query, jobs.c.id, wanted, lambda x: JobRecord(**x._mapping))


def cancel(database: Database, job_id: str, principal: Principal) -> Job:
    """From this commit on the job can publish nothing. Its worker sees that, and kills it."""
    with database.write() as connection:
        _find(connection, job_id, principal)
        with_helpers = (jobs.c.id == job_id) | (jobs.c.parent_id == job_id)
        active = jobs.update().where(with_helpers, jobs.c.state.in_(ACTIVE))
        connection.execute(active.values(state="cancelled", finished_at=now()))
        job = _find(connection, job_id, principal)
    if job.state != "cancelled":
        raise Conflict("job_ended", f"The job has already {job.state}.")
    return job


def with_output(database: Database, job_id: str, principal: Principal) -> sa.Row[Any]:
    with database.read() as connection:
        job = _find(connection, job_id, principal)
        row = connection.execute(jobs.select().where(jobs.c.id == job_id)).one()
    if row.blob_id is None:
        raise NotFound(
            "no_output",
            f"Only a scoring or lists job that succeeded has a file. This is {job.state}.",
        )
    return row


def remove(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    outputs = connection.scalars(jobs.delete().where(which).returning(jobs.c.blob_id))
    blobs.release(connection, [blob_id for blob_id in outputs if blob_id])


def delete(database: Database, job_id: str, principal: Principal) -> None:
    with database.exclusive() as connection:
        if _find(connection, job_id, principal).state in ACTIVE:
            raise Conflict("job_active", "The job has not ended. Cancel it first.")
        remove(connection, jobs.c.id == job_id)


def events_after(
    database: Database, job_id: str, position: int
) -> list[tuple[int, dict[str, Any]]]:
    query = sa.select(job_events.c.position, job_events.c.data).where(
        job_events.c.job_id == job_id, job_events.c.position > position
    )
    return [(x.position, x.data) for x in database.query(query.order_by("position"))]
