"""Everything that one API process works with."""

from dataclasses import dataclass

from app.db.database import Database
from app.jobs.queue import Producer
from app.serving.directory import Directory
from app.settings import Settings


@dataclass
class Service:
    settings: Settings
    database: Database
    queue: Producer
    directory: Directory
