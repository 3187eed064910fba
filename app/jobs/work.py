"""What a job's child process does, by kind of job."""

from collections.abc import Callable
from contextlib import suppress

from threadpoolctl import ThreadpoolController

from app import logs
from app.datasets.tables import StoredTable
from app.db.database import Database
from app.db.schema import jobs
from app.errors import Unavailable, explain, logger
from app.jobs.attempt import Attempt, Superseded
from app.jobs.context import Work
from app.jobs.scoring import score
from app.jobs.training import diagnose, help_search, train
from app.registry.weights import read_version
from app.settings import Settings
from models.catalog import FAMILIES, load_predictor
from models.insight.compare import compare


def evaluate(work: Work) -> None:
    job = work.job
    stored = read_version(work.database, job.model, job.version)
    table = StoredTable(work.database, job.request["dataset"]).whole()
    training = FAMILIES[job.family].task(job.task).training()
    work.finish(training.evaluate(load_predictor(stored.state), stored.archive, table))


def compare_versions(work: Work) -> None:
    job = work.job
    first, second = (read_version(work.database, job.model, x) for x in job.request["versions"])
    work.finish(compare(first, second, StoredTable(work.database, job.request["dataset"]).whole()))


_KINDS: dict[str, Callable[[Work], None]] = {
    "train": train,
    "trials": help_search,
    "diagnose": diagnose,
    "evaluate": evaluate,
    "compare": compare_versions,
    "score": score,
}


def perform(
    settings: Settings, database: Database, pools: ThreadpoolController, attempt: Attempt
) -> bool:
    """Returns False where the database was away, so that the job deserves another attempt."""
    try:
        with database.read() as connection:
            job = connection.execute(jobs.select().where(jobs.c.id == attempt.job_id)).one()
        logs.context.set({"job_id": job.id, "model": job.model})
        work = Work(settings, database, pools, attempt, job)
        try:
            _KINDS[job.kind](work)
            logger.info("job succeeded", extra={"fields": {"kind": job.kind}})
        finally:
            work.progress.stop()
            with suppress(Superseded), database.write() as connection:
                work.progress.write(connection)
    except Superseded:
        pass
    except Exception as error:
        problem = explain(error)
        if isinstance(problem, Unavailable):
            return False
        attempt.fail(database, problem.code, problem.detail)
    return True
