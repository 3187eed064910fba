"""Everything that one API process works with."""

from dataclasses import dataclass

from app.access.rates import Rates
from app.db.database import Database
from app.jobs.queue import Producer
from app.recommend.activity import Activities
from app.serving.directory import Directory
from app.settings import Settings


@dataclass
class Service:
    settings: Settings
    database: Database
    queue: Producer
    directory: Directory
    activities: Activities
    rates: Rates
    #: Whether the live versions are loaded.
    warm: bool = False
    #: Set from SIGTERM on.
    draining: bool = False
