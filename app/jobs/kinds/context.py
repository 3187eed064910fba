"""The context of a running job: its record, the database, progress and the last transaction."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from threadpoolctl import ThreadpoolController

from app.datasets.staged import StagedDataset
from app.db.database import Database
from app.jobs.kinds.shapes import DatasetResult
from app.jobs.queue.attempt import Attempt
from app.jobs.queue.progress import ProgressWriter
from app.settings import Settings
from models.run import Run
from models.shapes import Record


@dataclass
class JobContext:
    settings: Settings
    database: Database
    pools: ThreadpoolController
    attempt: Attempt
    job: sa.Row[Any]
    progress: ProgressWriter = field(init=False)
    started: float = field(default_factory=time.monotonic)
    #: About the tables that were read. They come first among the result's warnings.
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.progress = ProgressWriter(self.database, self.attempt)

    def run(self, seed: int, cells: int) -> Run:
        run = Run(seed, self.settings.job_threads, self.progress.add, started=self.started)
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

    def finish(self, result: Record | None) -> None:
        stored = None if result is None else result.model_dump(mode="json")
        if stored is not None:
            stored["warnings"] = self.warnings + stored.get("warnings", [])
        with self.finishing() as connection:
            self.attempt.succeed(connection, result=stored)

    def finish_with_dataset(self, staged: StagedDataset, name: str) -> None:
        with self.finishing() as connection:
            dataset = staged.save(connection, name, self.job.key_id)
            result = DatasetResult(dataset=dataset.id, rows=dataset.rows, warnings=dataset.warnings)
            self.attempt.succeed(connection, result=result.model_dump())
