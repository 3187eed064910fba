"""What a job's child process does, by kind of job."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from threadpoolctl import ThreadpoolController

from app.datasets.tables import StoredTable
from app.db import blobs
from app.db.database import Database
from app.db.schema import jobs
from app.errors import Unavailable, explain
from app.jobs.attempt import Attempt, Superseded
from app.jobs.progress import ProgressWriter
from app.jobs.store import TrainResult
from app.recommend.log import read_updates
from app.registry.publish import publish
from app.registry.weights import read_version
from app.settings import Settings
from models import artifact
from models.catalog import FAMILIES, load_predictor
from models.run import Run
from models.tasks.base import Order


@dataclass
class Work:
    settings: Settings
    database: Database
    pools: ThreadpoolController
    attempt: Attempt
    job: sa.Row[Any]
    progress: ProgressWriter = field(init=False)

    def __post_init__(self) -> None:
        self.progress = ProgressWriter(self.database, self.attempt)

    def run(self, seed: int, cells: int) -> Run:
        run = Run(seed, self.settings.job_threads, self.progress.add)
        # Linear algebra in small pieces loses more to waking threads than it gains.
        self.pools.limit(limits=run.threads_for(cells // 10), user_api="blas")
        return run

    @contextmanager
    def finishing(self) -> Iterator[sa.Connection]:
        """The one transaction that stores the job's outcome and ends it."""
        self.progress.stop()
        with self.database.exclusive() as connection:
            self.attempt.update(connection, progress=1.0)
            self.progress.write(connection)
            yield connection


def train(work: Work) -> None:
    job, database = work.job, work.database
    family = FAMILIES[job.family]
    request = family.request.model_validate(job.request)
    tables = {name: StoredTable(database, x).whole() for name, x in request.dataset_ids().items()}
    run = work.run(request.seed, sum(len(x) * x.frame.width for x in tables.values()))
    named = request.base_version()
    base = named and read_version(database, named[0], int(named[1]))
    order = Order(family, job.task, request, tables, read_updates(database, job.model), base)
    trained = family.task(job.task).training().train(order, run)
    with blobs.writing(database) as blob:
        blob.add_part(artifact.pack(trained.state))
        blob.add_part(artifact.pack(trained.archive))
        with work.finishing() as connection:
            published = publish(
                connection, job, family, request, trained.report, blob.keep(connection)
            )
            result = TrainResult(
                **dict(trained.report), version=published.version, live=published.live
            )
            if published.not_promoted:
                result.warnings.append(published.not_promoted)
            work.attempt.succeed(
                connection, version=result.version, result=result.model_dump(mode="json")
            )


def evaluate(work: Work) -> None:
    job, database = work.job, work.database
    stored = read_version(database, job.model, job.version)
    predictor, archive = load_predictor(stored.state), stored.archive
    table = StoredTable(database, job.request["dataset"]).whole()
    result = FAMILIES[job.family].task(job.task).training().evaluate(predictor, archive, table)
    with work.finishing() as connection:
        work.attempt.succeed(connection, result=result.model_dump(mode="json"))


_KINDS: dict[str, Callable[[Work], None]] = {"train": train, "evaluate": evaluate}


def perform(
    settings: Settings, database: Database, pools: ThreadpoolController, attempt: Attempt
) -> bool:
    """Returns False where the database was away, so that the job deserves another attempt."""
    try:
        with database.read() as connection:
            job = connection.execute(jobs.select().where(jobs.c.id == attempt.job_id)).one()
        work = Work(settings, database, pools, attempt, job)
        try:
            _KINDS[job.kind](work)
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
