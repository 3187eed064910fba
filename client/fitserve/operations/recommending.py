"""Recommenders: lists, feedback, the catalog and its rules."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from fitserve.errors import FitserveError
from fitserve.operations.datasets import Data, DatasetId, Datasets
from fitserve.results import ItemList, Record, id_of
from fitserve.tables import rows_of

type Id = str | int
_PART_ROWS = 1_000
_RULE = "models/{model}/rules/{name}"


class Recommending(Datasets):
    """Each list takes `n`, `fields`, `filter`, `exclude`, `rules`, `version` and `cursor`."""

    async def create_recommender(
        self, /, model: str, items: DatasetId | None = None, **fields: Any
    ) -> Record:
        """One that serves lists and takes feedback before its first training."""
        body = {"task": "recommendation", "items": items and id_of(items)} | fields
        return Record(await self._call("PUT models/{model}", body, model=model))

    async def recommend(self, /, model: str, user: Id | None = None, **options: Any) -> ItemList:
        """For a user, or for a `history`. `candidates` are items to put in order."""
        if options.keys().isdisjoint({"history", "candidates", "attributes"}):
            return await self._list("recommendations", model, user=user, **options)
        route, body = "POST models/{model}/recommendations", {"user": user} | options
        return ItemList(await self._call(route, body, model=model))

    async def popular(self, /, model: str, **options: Any) -> ItemList:
        """With `days`, what is trending."""
        return await self._list("popular", model, **options)

    async def similar(self, /, model: str, item: Id | Sequence[Id], **options: Any) -> ItemList:
        return await self._list("similar", model, item=item, **options)

    async def together(self, /, model: str, item: Id | Sequence[Id], **options: Any) -> ItemList:
        """What is bought together with an item or a cart."""
        return await self._list("together", model, item=item, **options)

    async def history(self, /, model: str, user: Id, **options: Any) -> ItemList:
        return await self._list("history", model, user=user, **options)

    async def add_feedback(self, model: str, data: Data) -> Record:
        """Rows with `user`, `item`, and an `event` or a `rating`."""
        answers = await self._in_parts(
            self._call_idempotent, "POST models/{model}/feedback", model, data
        )
        counts = {name: sum(x[name] for x in answers) for name in ("accepted", "duplicates")}
        return Record(counts, warnings=[text for x in answers for text in x.warnings])

    async def feedback(
        self, /, model: str, limit: int | None = None, **filters: Any
    ) -> list[Record]:
        """The stored events. Filters: `user`, `since` and `dismissed`."""
        return await self._all("GET models/{model}/feedback", limit, model=model, **filters)

    async def undo_feedback(self, model: str, user: Id, item: Id) -> None:
        await self._call("DELETE models/{model}/feedback", model=model, user=user, item=item)

    async def update_items(self, model: str, data: Data) -> int:
        """Add items, set their attributes, or set `hidden`. A gap restores the table's value."""
        return await self._update("items", model, data)

    async def update_users(self, model: str, data: Data) -> int:
        return await self._update("users", model, data)

    async def item(self, model: str, item: Id) -> Record:
        return Record(await self._call("GET models/{model}/items/{item}", model=model, item=item))

    async def erase_user(self, model: str, user: Id) -> Record:
        """The answer names the datasets and versions that still hold the user's bytes."""
        route = "DELETE models/{model}/users/{user}"
        return Record(await self._call(route, model=model, user=user))

    async def create_token(self, /, model: str, user: Id | None = None, **fields: Any) -> Record:
        """For a browser. Fields: `ttl_seconds` and `rules`."""
        body = {"user": user} | fields
        return Record(await self._call("POST models/{model}/tokens", body, model=model))

    async def rules(self, model: str) -> list[Record]:
        return await self._all("GET models/{model}/rules", model=model)

    async def rule(self, model: str, name: str) -> Record:
        return Record(await self._call(f"GET {_RULE}", model=model, name=name))

    async def set_rule(self, /, model: str, name: str, **parts: Any) -> Record:
        """Parts: `filters`, `boosts`, `pins` and `diversity`."""
        return Record(await self._call(f"PUT {_RULE}", parts, model=model, name=name))

    async def delete_rule(self, model: str, name: str) -> None:
        await self._call(f"DELETE {_RULE}", model=model, name=name)

    async def _list(self, kind: str, model: str, /, **options: Any) -> ItemList:
        return ItemList(await self._call("GET models/{model}/" + kind, model=model, **options))

    async def _update(self, side: str, model: str, data: Data) -> int:
        answers = await self._in_parts(self._call, "PATCH models/{model}/" + side, model, data)
        return sum(x.accepted for x in answers)

    async def _in_parts(
        self, call: Callable[..., Awaitable[Any]], route: str, model: str, data: Data
    ) -> list[Record]:
        rows, answers = rows_of(data), []
        for start in range(0, len(rows), _PART_ROWS):
            body = {"rows": rows.records(start, start + _PART_ROWS)}
            try:
                answers.append(await call(route, body, model=model))
            except FitserveError as error:
                if start:
                    error.detail += f" The first {start:,} rows are stored. Rows count from there."
                raise
        return answers
