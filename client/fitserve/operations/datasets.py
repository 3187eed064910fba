"""Uploads and stored tables."""

import csv
import io
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from fitserve.connection import Connection, FilePath, answer_of
from fitserve.errors import FitserveError
from fitserve.results import Dataset, Record, id_of
from fitserve.tables import JSON, rows_of

#: A pandas or Polars frame, a list of dicts, a file's path, or a `Dataset` where one can be used.
type Data = Any
type DatasetId = Dataset | str
_PIECE_BYTES = 2**20


class Datasets(Connection):
    async def upload(
        self,
        /,
        data: Data,
        name: str | None = None,
        *,
        append_to: DatasetId | None = None,
        **options: Any,
    ) -> Dataset:
        """Store a table. `options` say how to read it, such as `types={"zip": "category"}`."""
        base = append_to and id_of(append_to)
        if name is None and base is None and isinstance(data, str | Path):
            name = Path(data).name
        return Dataset(
            await self._send_table("POST datasets", data, options, name=name, append_to=base)
        )

    async def preview(self, /, data: Data, **options: Any) -> Record:
        """How an upload would be read, with its first rows. Nothing is stored."""
        return await self._send_table("POST datasets/preview", data, options)

    async def register(self, /, location: str, **fields: Any) -> Dataset:
        """Refer to Parquet files that the service can read, without copying them."""
        return Dataset(await self._call("POST datasets/external", {"location": location} | fields))

    async def datasets(self, /, **filters: Any) -> list[Dataset]:
        """Newest first. Filters: `name`, `search` and `limit`."""
        return list(map(Dataset, await self._all("GET datasets", **filters)))

    async def dataset(self, id: str) -> Dataset:
        return Dataset(await self._call("GET datasets/{id}", id=id))

    async def rows(self, dataset: DatasetId, limit: int | None = 1_000) -> list[Record]:
        """The first rows as they were understood."""
        return await self._all("GET datasets/{id}/rows", limit, id=id_of(dataset))

    async def preview_augmentation(
        self, /, dataset: DatasetId, augment: dict[str, Any], **fields: Any
    ) -> Record:
        """Some images or sounds with their variants, in base64."""
        body = {"augment": augment} | fields
        return Record(await self._call("POST datasets/{id}/preview", body, id=id_of(dataset)))

    async def delete_dataset(self, dataset: DatasetId) -> None:
        await self._call("DELETE datasets/{id}", id=id_of(dataset))

    @asynccontextmanager
    async def _uploaded(
        self, data: Data, name: str, read: dict[str, Any] | None, trains: bool = False
    ) -> AsyncIterator[str]:
        """Yield the id of `data`, uploaded if need be. Only a training keeps the upload."""
        if isinstance(data, Dataset):
            yield data.id
            return
        name = Path(data).name if isinstance(data, str | Path) else name
        # A schedule would take an upload under its usual name for fresh training data.
        name = name if trains else f"{name[:150]} (not for training)"
        dataset = (await self.upload(data, **{"name": name} | (read or {}))).id
        is_kept = False
        try:
            yield dataset
            is_kept = trains
        finally:
            if not is_kept:
                await self._discard("DELETE datasets/{id}", dataset)

    async def _discard(self, route: str, id: str) -> None:
        """Best-effort cleanup: only an admin key may delete."""
        with suppress(FitserveError):
            await self._call(route, id=id)

    async def _send_table(
        self, route: str, data: Data, options: dict[str, Any], /, **params: Any
    ) -> Record:
        if isinstance(data, str | Path):
            return await self._send_file(route, data, **_as_query(options) | params)
        rows = rows_of(data)
        content, media_type = await self._transport.compute(rows.body)
        if media_type == JSON and not params.get("append_to"):
            stated = dict.fromkeys(rows.categorical(), "category")
            options = options | {"types": stated | options.get("types", {})}
        query = _as_query(options) | params
        return Record(
            answer_of(await self._send(route, query, content, {"Content-Type": media_type}))
        )

    async def _send_file(self, route: str, path: FilePath, /, **params: Any) -> Record:
        size = Path(path).stat().st_size
        show = self._progress if size > _PIECE_BYTES else None

        def pieces() -> Iterator[bytes]:
            with open(path, "rb") as file:
                while piece := file.read(_PIECE_BYTES):
                    yield piece
                    if show:
                        show("uploading", file.tell() / size)

        try:
            return Record(answer_of(await self._send(route, params, pieces)))
        finally:
            if show:
                show(None, 1)


def _as_query(options: dict[str, Any]) -> dict[str, Any]:
    """The options that list columns are lines of CSV, as a name may hold a comma."""
    query = dict(options)
    if isinstance(types := query.get("types"), Mapping):
        query["types"] = [f"{name}:{kind}" for name, kind in types.items()]
    for name in ("types", "columns", "skip_columns"):
        if isinstance(entries := query.get(name), list | tuple):
            csv.writer(line := io.StringIO(), lineterminator="").writerow(entries)
            query[name] = line.getvalue() or None
    return query
