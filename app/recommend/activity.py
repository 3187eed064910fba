"""An API process's cache of feedback, catalog patches and erasures.

It polls each model's counter, and reads what was written since.
"""

import asyncio
import threading
from asyncio import to_thread
from collections.abc import Iterable, Sequence
from itertools import batched, chain
from time import monotonic
from typing import Any, cast
from weakref import WeakKeyDictionary

import sqlalchemy as sa
from cachetools import LRUCache

from app.db.database import Database
from app.db.schema import feedback, models
from app.errors import Conflict, Invalid
from app.recommend import log
from app.recommend.duplicates import Batch, SentEvent
from app.recommend.trends import IDLE_SECONDS, LogPosition, Trends, log_failure
from app.recommend.window import Window
from app.registry.records import last_erasures
from app.serving.cache import LoadedVersion
from app.serving.directory import ModelDirectory, ModelEntry
from models.tasks.recommend.events import Attributes, UserEvents
from models.tasks.recommend.ids import plain_id, spellings
from models.tasks.recommend.recommender import RECOMMENDATION, Recommender

_MOST_EVENTS_HELD = 500_000
_NO_EVENTS = UserEvents()


def _all_spellings(users: Iterable[str]) -> Iterable[str]:
    return chain.from_iterable(map(spellings, users))


class Activity:
    """One model's cache: each user's last event number, and an LRU cache of their events."""

    def __init__(self, database: Database, model: ModelEntry) -> None:
        self._database, self._model = database, model
        #: The model's counter, as far as it has been read.
        self.number = -1
        self._erasures: dict[str, sa.Row[str, str, int]] = {}
        self._last_event: dict[str, int] = {}
        self._patches: dict[str, Attributes] = {}
        self._last_patch = self._last_erasure = 0
        #: Lists wait for the patches up to this one. They do not while later ones are applied.
        self._applied_patch = 0
        self._asked_at: WeakKeyDictionary[LoadedVersion, float] = WeakKeyDictionary()
        #: A version that is missing here needs all patches.
        self._unapplied: WeakKeyDictionary[LoadedVersion, dict[str, Attributes]] = (
            WeakKeyDictionary()
        )
        self._apply_task: asyncio.Task[None] | None = None
        self._cached: LRUCache[str, tuple[int, UserEvents]] = LRUCache(
            _MOST_EVENTS_HELD, lambda held: min(len(held[1].events) + 1, _MOST_EVENTS_HELD)
        )
        self._cache_lock = threading.Lock()
        self._catching_up, self._patching = asyncio.Lock(), asyncio.Lock()
        self._unwritten: list[Batch] = []
        self._next_write: asyncio.Task[list[list[SentEvent] | None]] | None = None

    async def record(self, batch: Batch) -> list[SentEvent]:
        """Store a batch, and return its new events. Group commit: waiting batches share a write."""
        place = len(self._unwritten)
        self._unwritten.append(batch)
        self._next_write = self._next_write or asyncio.create_task(self._write())
        if (stored := (await asyncio.shield(self._next_write))[place]) is None:
            raise Invalid(
                "idempotency_key_reused",
                "This Idempotency-Key was used for different feedback. Send a new key.",
            )
        return stored

    async def _write(self) -> list[list[SentEvent] | None]:
        async with self._catching_up:
            batches, self._unwritten, self._next_write = self._unwritten, [], None
            numbers, kept = await to_thread(log.add_events, self._database, self._model.id, batches)
            if numbers.start == self.number + 1:
                users = (sent.user for events in kept for sent in events or ())
                self._last_event.update(zip(users, numbers, strict=True))
                self.number += len(numbers)
                return kept
        # Something else was written in between.
        await self.catch_up()
        return kept

    async def catch_up(self) -> None:
        async with self._catching_up:
            number, users, erased, patches = await to_thread(self._read_changes)
            self._erasures.update(erased)
            self._last_erasure = max([self._last_erasure, *(x.number for x in erased.values())])
            # Before the first read, nothing is held that could be out of date.
            for user in _all_spellings(erased if self.number >= 0 else ()):
                if user not in users:
                    self._last_event.pop(user, None)
                with self._cache_lock:
                    self._cached.pop(user, None)
            self._last_event.update(users)
            changes = {item: patch for item, (_, patch) in patches.items()}
            for known in (self._patches, *self._unapplied.values()):
                known.update(changes)
            self._last_patch = max([self._last_patch, *(at for at, _ in patches.values())])
            if self.number < 0:
                self._applied_patch = self._last_patch
            self.number = number

    def _read_changes(self) -> tuple[int, dict[str, int], Any, Any]:
        model, after = self._model, self.number
        with self._database.read() as connection:
            if after < 0:
                self._database.allow_long(connection)
            number = connection.scalar(sa.select(models.c.activity).filter_by(id=model.id)) or 0
            latest = sa.select(feedback.c.user, sa.func.max(feedback.c.number)).group_by("user")
            latest = latest.where(feedback.c.model_id == model.id)
            users = dict(connection.execute(latest.where(feedback.c.number > after)).all())
            erased = last_erasures(connection, model.name, after)
            # An erasure that is applied again spares the feedback that came after its first time.
            for some in batched(_all_spellings(erased if after >= 0 else ()), 5_000, strict=False):
                users.update(connection.execute(latest.where(feedback.c.user.in_(some))).all())
            return number, users, erased, log.read_patches(connection, model.id, after)

    def erased_since(self, user: str, number: int) -> bool:
        erasure = self._erasures.get(plain_id(user))
        return erasure is not None and erasure.number > number

    def _erasure_id(self, user: str) -> str | None:
        erasure = self._erasures.get(plain_id(user))
        return None if erasure is None else erasure.id

    def cached_events(self, user: str) -> UserEvents | None:
        """None where the database must be asked."""
        if (last := self._last_event.get(user)) is None:
            return UserEvents((), x) if (x := self._erasure_id(user)) else _NO_EVENTS
        with self._cache_lock:
            read_at, user_events = self._cached.get(user, (-1, None))
        return user_events if read_at >= last else None

    def events_by_user(self, users: Sequence[str]) -> dict[str, UserEvents]:
        """Blocks on the database for users who are not cached."""
        found = {user: x for user in users if (x := self.cached_events(user)) is not None}
        if absent := [user for user in users if user not in found]:
            read_at = {user: self._last_event.get(user, -1) for user in absent}
            with self._database.read() as connection:
                which = feedback.c.model_id == self._model.id, feedback.c.user.in_(absent)
                events = log.read_events(connection, *which)
            with self._cache_lock:
                for user in absent:
                    found[user] = UserEvents(events.get(user, ()), self._erasure_id(user))
                    self._cached[user] = (read_at[user], found[user])
        return found

    async def user_events(self, user: str) -> UserEvents:
        return self.cached_events(user) or (await to_thread(self.events_by_user, [user]))[user]

    async def view(self, loaded: LoadedVersion) -> Recommender:
        """A version with the catalog as it is now."""
        self._asked_at[loaded] = monotonic()
        if loaded.catalog_number < self._applied_patch:
            await self._patch(loaded, self._applied_patch)
        return cast(Recommender, loaded.predictor)

    async def catch_up_catalog(self) -> None:
        """Afterwards, every list of this process has all that is stored."""
        await self.catch_up()
        await self._apply_patches()

    async def _apply_patches(self) -> None:
        last = self._last_patch
        try:
            for loaded, asked_at in list(self._asked_at.items()):
                if loaded.catalog_number < last and monotonic() - asked_at < IDLE_SECONDS:
                    await self._patch(loaded, last)
        finally:
            self._applied_patch = max(self._applied_patch, last)

    async def _patch(self, loaded: LoadedVersion, wanted: int) -> None:
        async with self._patching:
            if loaded.catalog_number >= wanted:
                return
            last, changes = self._last_patch, dict(self._unapplied.get(loaded, self._patches))
            self._unapplied[loaded] = {}
            try:
                before = cast(Recommender, loaded.predictor)
                loaded.predictor = patched = await to_thread(before.with_catalog, changes)
            except BaseException:
                del self._unapplied[loaded]
                raise
            if isinstance(loaded.trends, Trends):
                await loaded.trends.change_base(patched, self._position)
            loaded.catalog_number = last

    async def with_trends(
        self, loaded: LoadedVersion, as_of: int | None = None
    ) -> tuple[Recommender, int]:
        """Its `view` with the live events, and the number that gives the same trends again."""
        if as_of is not None and as_of > self.number:
            # Another process has given the first page.
            await self.catch_up_catalog()
        base = await self.view(loaded)
        after, number = base.feedback_number, self.number
        if as_of is not None:
            number = min(as_of, number)
        if after is None or number <= after:
            return base, max(number, 0)
        if not isinstance(trends := loaded.trends, Trends):
            window = Window(self._model.id, self._model.name, base.scale, after)
            trends = loaded.trends = Trends(self._database, window, base)
        if as_of is None:
            return (await trends.latest(self._position))[:2]
        return (await trends.as_of(self._position, number))[:2]

    @property
    def _position(self) -> LogPosition:
        return LogPosition(self.number, self._last_erasure)

    def keep_up(self) -> None:
        """Starts the work that lists would otherwise wait for."""
        if self._applied_patch < self._last_patch and (
            not self._apply_task or self._apply_task.done()
        ):
            self._apply_task = asyncio.create_task(self._apply_patches())
            self._apply_task.add_done_callback(log_failure)
        for loaded in self._asked_at:
            if isinstance(loaded.trends, Trends):
                loaded.trends.keep_up(self._position)


class Recommenders:
    """The activity of each recommender that this process has been asked about."""

    def __init__(self, database: Database, directory: ModelDirectory) -> None:
        self._database, self.directory = database, directory
        self._by_model: dict[str, Activity] = {}

    async def find(self, name: str) -> ModelEntry:
        model, _ = await self.directory.find(name, for_lists=True)
        if model.task != RECOMMENDATION.name:
            raise Conflict("not_a_recommender", f"The model '{name}' does {model.task}.")
        return model

    async def activity(self, model: ModelEntry) -> Activity:
        if (activity := self._by_model.get(model.id)) is None:
            activity = self._by_model[model.id] = Activity(self._database, model)
        if activity.number < 0:
            await activity.catch_up()
        return activity

    async def refresh(self) -> None:
        if not self._by_model:
            return
        followed = dict(self._by_model)

        def read() -> dict[str, int]:
            query = sa.select(models.c.id, models.c.activity).where(models.c.id.in_(list(followed)))
            rows = self._database.query(query)
            return {row.id: row.activity for row in rows}

        numbers = await to_thread(read)
        for model_id, activity in followed.items():
            if model_id not in numbers:
                self._by_model.pop(model_id, None)
            elif numbers[model_id] > activity.number:
                await activity.catch_up()
            activity.keep_up()
