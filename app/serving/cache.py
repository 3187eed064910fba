"""An LRU cache of loaded versions, bounded in bytes. Only the event loop touches it."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field

from cachetools import Cache, LRUCache

from app.db import blobs
from app.db.database import Database
from app.names import NO_VERSION
from app.registry.records import STATE_PART
from app.serving.batching import Batcher
from app.serving.drift import Sampler
from app.serving.scheduling import Scheduler
from models import artifact
from models.catalog import load_predictor
from models.features.inputs import Inputs
from models.features.other_fields import OtherFields
from models.insight.reference import DriftReference
from models.tasks.base import Predictor
from models.tasks.recommend.empty import empty_recommender

#: What a loaded version takes beyond its weights: parsers, lookups and the like.
_OVERHEAD_BYTES = 64 * 1024


@dataclass(frozen=True, slots=True)
class VersionRef:
    number: int
    family: str
    #: Unlike a name and a number, this is never used again after a deletion.
    blob_id: str


@dataclass(slots=True, weakref_slot=True, eq=False)
class LoadedVersion:
    predictor: Predictor
    size: int
    #: Where the version has the spread of its training rows.
    sampler: Sampler | None
    #: For a recommender: the last catalog change that `predictor` has taken in.
    catalog_number: int = 0
    #: For a recommender: its `Trends`, which end with it.
    trends: object = None
    scheduler: Scheduler = field(default_factory=Scheduler)
    batcher: Batcher = field(default_factory=Batcher)
    _logging_inputs: Inputs | None = None

    def logging_inputs(self, key: str | None) -> Inputs:
        """Inputs whose readers keep what the prediction log needs."""
        found, specs = self._logging_inputs, self.predictor.inputs.specs
        if found is None or found.others is None or found.others.key != key:
            found = self._logging_inputs = Inputs(specs, OtherFields(specs, key))
        return found


class PredictorCache:
    def __init__(self, database: Database, size: int) -> None:
        self._database = database
        self._size = size
        self._loaded: LRUCache[str, LoadedVersion] = LRUCache(size, lambda loaded: loaded.size)
        self._loading: dict[str, asyncio.Task[LoadedVersion]] = {}

    def __contains__(self, version: VersionRef) -> bool:
        return version.blob_id in self._loaded

    @property
    def has_room(self) -> bool:
        return self._loaded.currsize < self._size / 2

    async def get(self, version: VersionRef) -> LoadedVersion:
        try:
            return self._loaded[version.blob_id]
        except KeyError:
            if version.blob_id not in self._loading:
                self._loading[version.blob_id] = asyncio.create_task(self._load(version))
        # One caller's going away must not cancel the load for the others.
        return await asyncio.shield(self._loading[version.blob_id])

    async def _load(self, version: VersionRef) -> LoadedVersion:
        blob_id = version.blob_id

        def read() -> LoadedVersion:
            data = blobs.read_part(self._database, blob_id, STATE_PART)
            # A version larger than the whole cache is served too, alone.
            size = min(len(data) + _OVERHEAD_BYTES, self._size)
            state = artifact.unpack(data)
            if version.number == NO_VERSION:
                return LoadedVersion(empty_recommender(state), size, None)
            predictor = load_predictor(state)
            reference = DriftReference.of(predictor.inputs, state)
            return LoadedVersion(predictor, size, Sampler(reference) if reference else None)

        try:
            self._loaded[blob_id] = loaded = await asyncio.to_thread(read)
            return loaded
        finally:
            del self._loading[blob_id]

    def samplers(self) -> dict[str, Sampler]:
        """Those with rows to count, by blob."""
        # Read as a plain cache, so that looking does not count as a use.
        found = {x: Cache.__getitem__(self._loaded, x).sampler for x in self._loaded}
        return {blob_id: x for blob_id, x in found.items() if x is not None and x.has_rows}

    def keep_only(self, blob_ids: Collection[str]) -> None:
        for blob_id in [x for x in self._loaded if x not in blob_ids]:
            del self._loaded[blob_id]
