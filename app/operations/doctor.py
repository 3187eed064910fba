"""Checks of a deployment, each of which only reads."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from pydantic import ByteSize

from app.alerts import outbox
from app.alerts.records import all_open
from app.datasets import segments
from app.db import blobs, schema, space
from app.db.database import Database, count
from app.db.migrate import alembic_config
from app.db.schema import jobs, launches, models, networks, now, versions
from app.errors import ServiceError, StartupError
from app.operations import status
from app.settings import Settings
from models.errors import quote

_LEAST_FREE_BYTES, _LEAST_FREE_SHARE = 2**30, 0.1
#: Workers take over, start jobs and end overdue ones well within this.
_STUCK = timedelta(minutes=2)
_MOST_FAULTS = 10


@dataclass(frozen=True)
class Finding:
    text: str
    #: Set where something is wrong.
    remedy: str | None = None


type Findings = Iterator[Finding]


def readable(size: int) -> str:
    return ByteSize(size).human_readable(separator=" ")


def open_current(settings: Settings) -> Database:
    """For a command that reads the tables, and must not migrate them."""
    database = Database(settings)
    if (finding := schema_finding(database)).remedy:
        raise StartupError(f"{finding.text} {finding.remedy}")
    return database


def schema_finding(database: Database) -> Finding:
    """Whether there is a database that this release can work on."""
    settings = "FITSERVE_DATA_DIR and FITSERVE_DATABASE_URL"
    if database.sqlite is not None and not database.sqlite.path.exists():
        return Finding(
            f"There is no database at {database.sqlite.path}.",
            f"Set {settings} as the service has them.",
        )
    try:
        with database.read() as connection:
            found = MigrationContext.configure(connection).get_current_revision()
            scripts = ScriptDirectory.from_config(alembic_config(connection))
    except sa.exc.DBAPIError as error:
        return Finding(
            f"{database.url} cannot be used: {_cause(error)}.",
            f"See that it runs, and check {settings}. Restore a damaged one from a backup.",
        )
    known = [script.revision for script in scripts.walk_revisions()]
    if found == known[0]:
        return Finding(f"{database.url} answers, and has the current schema, {found}.")
    remedy = "Run `fitserve migrate`." if found in (None, *known) else "Upgrade this fitserve."
    return Finding(
        f"The database has the schema {found}, and this release needs {known[0]}.", remedy
    )


def _cause(error: sa.exc.DBAPIError) -> str:
    return str(error.orig).partition("\n")[0]


def _integrity(database: Database, _: Settings) -> Findings:
    with database.snapshot() as connection:
        if database.is_sqlite:
            found = connection.exec_driver_sql(f"PRAGMA integrity_check({_MOST_FAULTS})").scalars()
            faults = [fault for fault in found if fault != "ok"]
            orphans = {row[0] for row in connection.exec_driver_sql("PRAGMA foreign_key_check")}
            faults += [f"rows of {table} refer to rows that are gone" for table in sorted(orphans)]
        else:
            # A deeper check needs an extension. Counting reads every page of the table.
            connection.exec_driver_sql("SET LOCAL enable_indexonlyscan = off")
            for table in schema.metadata.sorted_tables:
                count(connection, sa.select(table))
            faults = []
    for fault in faults:
        yield Finding(f"The database is damaged: {fault}.", "Restore it from a backup.")
    if not faults:
        yield Finding("Every table can be read.")


def _disk(database: Database, settings: Settings) -> Findings:
    folders = {settings.data_dir, *([database.sqlite.path.parent] if database.sqlite else [])}
    remedy = "Free some space, or delete datasets and versions and run `fitserve vacuum`."
    with database.snapshot() as connection:
        usage = space.usage(database, connection, thorough=True)
        is_refusing = database.sqlite is not None and not database.sqlite.has_room(connection)
    for folder in sorted(x for x in folders if x.exists()):
        total, _, free = shutil.disk_usage(folder)
        is_low = free < min(_LEAST_FREE_BYTES, total * _LEAST_FREE_SHARE)
        text = f"{folder} has {readable(free)} free of {readable(total)}."
        yield Finding(text, remedy if is_low else None)
        if not os.access(folder, os.W_OK):
            yield Finding(f"{folder} cannot be written.", "Check its owner, and how it is mounted.")
    if is_refusing:
        yield Finding("The disk is so full that new data is refused.", remedy)
    yield Finding(
        f"The database takes {readable(usage.size)}, of which `fitserve vacuum` would give back "
        f"about {readable(usage.reclaimable)}."
    )


def _workers(database: Database, settings: Settings) -> Findings:
    living = set(database.query(database.living_workers()).scalars())
    start = "Start `fitserve serve` or `fitserve worker`. If one runs, it is frozen or cut off."
    yield Finding(f"{len(living)} alive.") if living else Finding("None is alive.", start)
    active = database.query(jobs.select().where(jobs.c.state.in_(schema.ACTIVE))).all()
    running = [job for job in active if job.state == "running"]
    overdue = now() - timedelta(seconds=settings.job_timeout_seconds) - _STUCK
    for job in active:
        if job.state == "queued":
            is_stuck, why = not running and job.created_at < now() - _STUCK, "waits, but none runs"
        elif job.worker_id not in living:
            is_stuck, why = True, "has lost its worker"
        else:
            is_stuck, why = job.started_at < overdue, "has run past its time limit"
        if is_stuck:
            remedy = "If that lasts, read the worker's log and restart it." if living else start
            yield Finding(f"Job {job.id} of {quote(job.model)} {why}.", remedy)


def _schedules(database: Database, _: Settings) -> Findings:
    remedies = {
        "stopped": "GET the schedule for its `stopped_reason`, and PUT it again.",
        "overdue": "See that a worker runs, and read its log.",
    }
    with database.read() as connection:
        states = status.schedule_states(connection)
    wrong = {model: state for model, state in states.items() if state in remedies}
    for model, state in wrong.items():
        yield Finding(f"The schedule of {quote(model)} is {state}.", remedies[state])
    if not wrong:
        yield Finding(f"{len(states)} set, and none stopped or overdue.")


def _alerts(database: Database, _: Settings) -> Findings:
    with database.read() as connection:
        found = all_open(connection)
    for alert in found:
        text = f"{quote(alert.model)} has an open {alert.kind} alert: {alert.detail}"
        yield Finding(text, "It resolves by itself once its cause has gone.")
    if not found:
        yield Finding("None is open.")


def _webhook(database: Database, settings: Settings) -> Findings:
    with database.read() as connection:
        waiting = outbox.undelivered(connection, is_on=settings.webhook_url is not None)
    if causes := [x.last_failure for x in waiting if x.last_failure]:
        yield Finding(
            f"Undelivered messages: {len(waiting)}. The newest failed with {causes[-1]}.",
            "See that the receiver runs, and check FITSERVE_WEBHOOK_URL and its secret.",
        )
    elif waiting and waiting[0].created_at < now() - _STUCK:
        yield Finding(
            f"Undelivered messages: {len(waiting)}. No worker sends them.",
            "Start a worker with FITSERVE_WEBHOOK_URL and FITSERVE_WEBHOOK_SECRET.",
        )
    else:
        yield Finding("No message is overdue.")


def _owners(database: Database) -> dict[str, tuple[str, str]]:
    """By blob: what it holds, and how else to come by that."""
    found = {}
    for blob_id, (x, others) in segments.holders(database).items():
        also = f", like the {others} that were appended to it," if others else ""
        found[blob_id] = f"The dataset {quote(x.name)} ({x.id}){also}", "upload"
    weights = sa.select(versions.c.blob_id, versions.c.number, models.c.name).join(models)
    for x in database.query(weights):
        found[x.blob_id] = f"Version {x.number} of {quote(x.name)}", "train"
    for x in database.query(sa.select(launches.c.blob_id, models.c.name).join(models)):
        found[x.blob_id] = f"The catalog of {quote(x.name)}", "train"
    for x in database.query(networks.select()):
        found[x.blob_id] = f"The pretrained network {x.id[:12]}", "train"
    scored = sa.select(jobs.c.blob_id, jobs.c.id).where(jobs.c.blob_id.is_not(None))
    for x in database.query(scored):
        found[x.blob_id] = f"The file of job {x.id}", "score"
    return found


def _is_intact(database: Database, blob_id: str) -> bool:
    try:
        return sum(1 for _ in blobs.read_parts(database, blob_id)) > 0
    except ServiceError:
        return False
    except sa.exc.DBAPIError as error:
        if isinstance(error, sa.exc.OperationalError):
            raise
        return False


def _checksums(database: Database, _: Settings) -> Findings:
    owners = _owners(database)
    failed = {blob_id for blob_id in owners if not _is_intact(database, blob_id)}
    # What was deleted in the meantime is not damaged.
    damaged = [owner for blob_id, owner in _owners(database).items() if blob_id in failed]
    for what, verb in damaged:
        yield Finding(f"{what} is damaged.", f"Restore a backup, or delete it and {verb} again.")
    if not damaged:
        yield Finding(f"All {len(owners)} datasets, versions and scored files are intact.")


_CHECKS: dict[str, Callable[[Database, Settings], Findings]] = {
    "integrity": _integrity,
    "disk": _disk,
    "workers": _workers,
    "schedules": _schedules,
    "alerts": _alerts,
    "webhook": _webhook,
    "checksums": _checksums,
}


def examine(database: Database, settings: Settings) -> Iterator[tuple[str, Finding]]:
    """Each finding with its subject, as it is made."""
    yield "database", (first := schema_finding(database))
    for subject, check in _CHECKS.items() if first.remedy is None else ():
        try:
            for finding in check(database, settings):
                yield subject, finding
        except sa.exc.DBAPIError as error:
            remedy = "Try again. If it is damaged, restore it from a backup."
            yield subject, Finding(f"The database failed: {_cause(error)}.", remedy)
