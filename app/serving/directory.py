"""This process's copy of the keys, models and aliases, kept within a second of the database."""

import asyncio
import random
import time
from dataclasses import dataclass
from hashlib import blake2b

import sqlalchemy as sa

from app.access import keys
from app.access.principal import Principal
from app.db import schema
from app.db.database import Database
from app.errors import to_service_error
from app.names import LIVE, NO_VERSION
from app.registry.records import (
    LogSettings,
    Shadow,
    alias_canaries,
    alias_numbers,
    alias_shadows,
    find_launch,
    log_of,
    no_model,
    no_version,
    no_version_yet,
)
from app.registry.rules import read_rules
from app.serving.cache import PredictorCache, VersionRef
from models.tasks.recommend.rules import NamedRule

POLL_SECONDS = 0.6
_REVISION = sa.select(schema.service.c.revision)


@dataclass(frozen=True, slots=True)
class ModelEntry:
    id: str
    name: str
    task: str
    revision: int
    public_fields: list[str]
    #: By alias, and by number written as text. Until a recommender has a version, `live` is its
    #: catalog, under the number `NO_VERSION`.
    versions: dict[str, VersionRef]
    #: By alias: the version that takes a share of its requests, that share, and the id of the
    #: alias's move that set them.
    canaries: dict[str, tuple[VersionRef, float, int]]
    shadows: dict[str, Shadow]
    log: LogSettings | None
    rules: dict[str, NamedRule]

    @property
    def has_version(self) -> bool:
        return str(NO_VERSION) not in self.versions

    def shadow_of(self, name: str, answering: VersionRef) -> int | None:
        """A shadow is compared with the alias's own version, so it passes over a canary's rows."""
        shadow = self.shadows.get(name)
        return shadow.version if shadow and answering == self.versions[name] else None

    def behind(self, name: str) -> list[VersionRef]:
        return [self.versions[name], *self.canaries.get(name, ())[:1]]

    def route(self, name: str, key: bytes | None) -> VersionRef:
        """One key always gets one version, and keeps the canary as its share grows."""
        if name not in self.canaries:
            return self.versions[name]
        canary, share, _ = self.canaries[name]
        if key is None:
            draw = random.random()
        else:
            digest = blake2b(key, digest_size=4, key=canary.blob_id.encode()).digest()
            draw = int.from_bytes(digest) / 2**32
        return canary if draw < share else self.versions[name]


@dataclass
class _Snapshot:
    revision: int
    principals: dict[bytes, Principal]
    models: dict[str, ModelEntry]


class ModelDirectory:
    def __init__(self, database: Database, cache_size: int) -> None:
        self.predictors = PredictorCache(database, cache_size)
        self.principals: dict[bytes, Principal] = {}
        #: The same, by the key's id.
        self.keys: dict[str, Principal] = {}
        self.token_secret: str = database.query(schema.service.select()).one().token_secret
        self.models: dict[str, ModelEntry] = {}
        self._database = database
        self._revision = -1
        self._refreshed_at = 0.0
        self._failure: Exception | None = None
        self._refreshing = asyncio.Lock()

    async def find(
        self, name: str, version: str = LIVE, for_lists: bool = False
    ) -> tuple[ModelEntry, VersionRef]:
        """Only lists and feedback can do with a model that has no version yet."""

        def serves(model: ModelEntry) -> bool:
            return version in model.versions and (for_lists or model.has_version)

        model = self.models.get(name)
        if model is None or not serves(model):
            # Another process may have made it a moment ago.
            await self.refresh()
            if (model := self.models.get(name)) is None:
                raise no_model(name)
            if not serves(model):
                raise no_version(name, version[:100]) if model.has_version else no_version_yet(name)
        return model, model.versions[version]

    async def refresh(self) -> None:
        """On return, everything that was committed before the call is in effect here."""
        asked_at = time.monotonic()
        async with self._refreshing:
            # Callers that waited share one outcome, so that they do not each time out in turn.
            if self._refreshed_at <= asked_at:
                started_at = time.monotonic()
                try:
                    await self._take_changes()
                    self._failure = None
                except Exception as error:
                    self._failure = error
                self._refreshed_at = started_at
            if self._failure is not None:
                raise self._failure

    async def _take_changes(self) -> None:
        if snapshot := await asyncio.to_thread(self._read):
            self.principals = snapshot.principals
            self.keys = {x.key_id: x for x in self.principals.values()}
            await self._load_successors(snapshot.models)
            self.models, self._revision = snapshot.models, snapshot.revision
            entries = self.models.values()
            kept = {x.blob_id for model in entries for x in model.versions.values()}
            self.predictors.keep_only(kept)

    async def _load_successors(self, models: dict[str, ModelEntry]) -> None:
        """An alias in use moves only when its new version is loaded, so that no request waits."""
        for name, model in models.items():
            if (before := self.models.get(name)) is not None and before is not model:
                for alias in model.versions.keys() & before.versions.keys():
                    in_use = before.versions[alias] in self.predictors
                    for version in model.behind(alias) if in_use else ():
                        await self.preload(version)

    async def preload(self, version: VersionRef) -> None:
        try:
            await self.predictors.get(version)
        except Exception as error:
            # The requests for this version will get the error. Others must not.
            to_service_error(error)

    def _read(self) -> _Snapshot | None:
        table = schema.models
        with self._database.read() as connection:
            if (revision := connection.execute(_REVISION).scalar_one()) == self._revision:
                return None
            models = {}
            for row in connection.execute(table.select().order_by(table.c.id.desc())).all():
                known = self.models.get(row.name)
                if known is None or (known.id, known.revision) != (row.id, row.revision):
                    versions = _read_versions(connection, row.id)
                    canaries = {
                        alias: (
                            versions[str(x.version)],
                            x.share,
                            _last_move(connection, row.id, alias),
                        )
                        for alias, x in alias_canaries(connection, row.id).items()
                        if str(x.version) in versions
                    }
                    fields = row.id, row.name, row.task, row.revision, row.public_fields
                    shadows, log = alias_shadows(connection, row.id), log_of(connection, row.id)
                    rules = read_rules(connection, row.id)
                    known = ModelEntry(*fields, versions, canaries, shadows, log, rules)
                models[row.name] = known
            return _Snapshot(revision, keys.principals(connection), models)


def _last_move(connection: sa.Connection, model_id: str, alias: str) -> int:
    last = sa.select(sa.func.max(schema.alias_moves.c.id)).filter_by(model_id=model_id, alias=alias)
    return connection.scalar(last) or 0


def _read_versions(connection: sa.Connection, model_id: str) -> dict[str, VersionRef]:
    if launch := find_launch(connection, model_id):
        return dict.fromkeys((LIVE, str(NO_VERSION)), VersionRef(NO_VERSION, "", launch.blob_id))
    # Aliases first: a version published between the two reads then does no harm.
    named = alias_numbers(connection, model_id)
    table = schema.versions
    query = sa.select(table.c.number, table.c.family, table.c.blob_id).filter_by(model_id=model_id)
    found = {str(row.number): VersionRef(*row) for row in connection.execute(query)}
    return found | {alias: found[str(n)] for alias, n in named.items() if str(n) in found}
