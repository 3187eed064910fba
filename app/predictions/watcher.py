"""A worker's loop over the logs that have work. A parser process does it, within its caps."""

import asyncio
import time
from functools import partial

from app.db.database import Database
from app.errors import logger, to_service_error
from app.isolation.caps import STORED_BYTES
from app.isolation.launcher import ParserLauncher
from app.isolation.parser import call_with_database
from app.isolation.pool import ParserPool
from app.predictions.state import with_work
from app.settings import Settings

_MODULE = "app.predictions.watch"
#: After each run a log is paused for this multiple of the run's CPU time, which caps its load.
_PAUSE_FACTOR, _LONGEST_PAUSE = 4, 15


class LogWatcher:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._database, self._parsers = database, ParserPool(ParserLauncher(settings, [_MODULE]))
        self._settings = settings
        self._paused_until: dict[str, float] = {}

    def take_turns(self) -> None:
        self._parsers.retire_idle()
        self._paused_until = {x: y for x, y in self._paused_until.items() if y > time.monotonic()}
        for model_id in self._database.query(with_work()).scalars():
            if model_id not in self._paused_until:
                self._paused_until[model_id] = self._run_once(model_id) + time.monotonic()

    def _run_once(self, model_id: str) -> float:
        """Returns the seconds to pause."""
        work = partial(call_with_database, f"{_MODULE}:watch", self._settings, model_id)
        try:
            seconds: float = asyncio.run(self._parsers.run(work, STORED_BYTES, "worker"))
        except Exception as error:
            logger.warning(
                "A prediction log was not brought up to date: %s", to_service_error(error).detail
            )
            return _LONGEST_PAUSE
        return min(_PAUSE_FACTOR * seconds, _LONGEST_PAUSE)
