"""A model in use: its outcomes, drift, alerts and retraining."""

from collections.abc import Sequence
from typing import Any

from fitserve.operations.datasets import Data, DatasetId, Datasets
from fitserve.results import Record, id_of

_SCHEDULE = "models/{model}/schedule"


class Monitoring(Datasets):
    async def add_outcomes(self, /, model: str, data: Data, **options: Any) -> Record:
        """What really happened: columns `key` and `actual`, or the log's key and the target."""
        return await self._send_table("POST models/{model}/outcomes", data, options, model=model)

    async def performance(self, /, model: str, **options: Any) -> Record:
        """The metrics on outcomes, or a recommender's clicks. Options: `days`, `by`, `version`."""
        return Record(await self._call("GET models/{model}/performance", model=model, **options))

    async def drift(self, /, model: str, **options: Any) -> Record:
        """Options: `version` and `hours`."""
        return Record(await self._call("GET models/{model}/drift", model=model, **options))

    async def log(self, /, model: str, limit: int | None = 100, **filters: Any) -> list[Record]:
        """Logged predictions, newest first. Filters: `key` and `version`."""
        return await self._all("GET models/{model}/log", limit, model=model, **filters)

    async def delete_log(self, model: str, keys: Sequence[str] = (), *, all: bool = False) -> None:
        await self._call("DELETE models/{model}/log", model=model, key=keys, all=all)

    async def alerts(self, /, **filters: Any) -> list[Record]:
        """Newest first. Filters: `model`, `kind`, `state` and `limit`."""
        return await self._all("GET alerts", **filters)

    async def set_schedule(self, /, model: str, cron: str | None = None, **fields: Any) -> Record:
        """Retrain regularly. `dataset` is the name under which new data is uploaded."""
        return Record(await self._call(f"PUT {_SCHEDULE}", {"cron": cron} | fields, model=model))

    async def schedule(self, model: str) -> Record:
        return Record(await self._call(f"GET {_SCHEDULE}", model=model))

    async def accept_upload(
        self, model: str, dataset: DatasetId | None = None, *, replace_history: bool = False
    ) -> Record:
        """Take an upload that the schedule held back, by default the newest."""
        body = {"dataset": dataset and id_of(dataset), "replace_history": replace_history}
        return Record(await self._call(f"POST {_SCHEDULE}/accept", body, model=model))

    async def delete_schedule(self, model: str) -> None:
        await self._call(f"DELETE {_SCHEDULE}", model=model)
