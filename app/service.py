"""The shared objects of one API process."""

from dataclasses import dataclass

from app.access.rates import RateLimiter
from app.db.database import Database
from app.errors import Unavailable
from app.isolation.pool import ParserPool
from app.jobs.active import ActiveJobs
from app.jobs.queue.durable import Producer
from app.predictions.buffer import LogBuffer
from app.recommend.activity import Recommenders
from app.recommend.list_counts import ServedLists
from app.serving.directory import ModelDirectory
from app.settings import Settings


@dataclass
class Service:
    settings: Settings
    database: Database
    queue: Producer
    directory: ModelDirectory
    recommenders: Recommenders
    rates: RateLimiter
    #: Parser processes for datasets, and others for the bodies of predictions.
    uploads: ParserPool
    bodies: ParserPool
    active_jobs: ActiveJobs
    log: LogBuffer
    lists: ServedLists
    #: Whether the live versions are loaded.
    warm: bool = False
    #: Set from SIGTERM on.
    draining: bool = False

    async def check_ready(self) -> None:
        if self.draining:
            raise Unavailable("stopping", "The service is stopping.")
        if not self.warm:
            raise Unavailable("starting", "The service is still loading its models.")
        await self.directory.refresh()
