"""Remove what the settings say is too old. By default that is only counts, keys and alerts."""

import time
from contextlib import suppress
from datetime import timedelta

import sqlalchemy as sa

from app.alerts import records as alert_store
from app.db.database import Database
from app.db.schema import drift, jobs, models, now, versions
from app.errors import Conflict, NotFound
from app.jobs import records as job_store
from app.predictions.expiry import expire as expire_logs
from app.recommend.expiry import expire as expire_lists
from app.registry.deletion import delete_version
from app.settings import Settings

#: How long counts of served inputs are kept.
DRIFT_HOURS = 14 * 24


def apply_retention(database: Database, settings: Settings) -> None:
    with database.exclusive() as connection:
        database.allow_long(connection)
        connection.execute(drift.delete().where(drift.c.hour < time.time() // 3600 - DRIFT_HOURS))
        alert_store.remove_old(connection)
        if settings.keep_jobs_days is not None:
            oldest = now() - timedelta(days=settings.keep_jobs_days)
            job_store.remove(connection, jobs.c.finished_at < oldest)
    expire_logs(database)
    expire_lists(database)
    if settings.keep_versions is None:
        return
    newest_first = versions.c.number.desc()
    age = sa.func.row_number().over(partition_by=versions.c.model_id, order_by=newest_first)
    ranked = sa.select(models.c.name, versions.c.number, age.label("age")).join(versions).subquery()
    old = database.query(sa.select(ranked).where(ranked.c.age > settings.keep_versions)).all()
    for name, number, _ in old:
        # What an alias or a job needs stays.
        with suppress(Conflict, NotFound):
            delete_version(database, name, number)
