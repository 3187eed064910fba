"""Run one attempt of a job in its child process, and record a failure."""

from contextlib import suppress
from pkgutil import resolve_name

from threadpoolctl import ThreadpoolController

from app import logs
from app.db.database import Database
from app.db.schema import jobs
from app.errors import Unavailable, logger, to_service_error
from app.jobs.kinds import KINDS
from app.jobs.kinds.context import JobContext
from app.jobs.queue.attempt import Attempt, Superseded
from app.settings import Settings

#: Imported here, so that the fork server holds them ready.
_RUNNERS = {name: resolve_name(f"app.jobs.kinds.{kind.run}") for name, kind in KINDS.items()}


def perform(
    settings: Settings, database: Database, pools: ThreadpoolController, attempt: Attempt
) -> bool:
    """Returns False where the database was away, so that the job deserves another attempt."""
    try:
        job = database.query(jobs.select().where(jobs.c.id == attempt.job_id)).one()
        logs.context.set({"job_id": job.id, "model": job.model})
        context = JobContext(settings, database, pools, attempt, job)
        try:
            _RUNNERS[job.kind](context)
            logger.info("job succeeded", extra={"fields": {"kind": job.kind}})
        finally:
            context.progress.stop()
            with suppress(Superseded), database.write() as connection:
                context.progress.write(connection)
    except Superseded:
        pass
    except Exception as error:
        problem = to_service_error(error)
        if isinstance(problem, Unavailable):
            return False
        attempt.fail(database, problem.code, problem.detail)
    return True
