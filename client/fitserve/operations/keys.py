"""API keys."""

from typing import Any

from fitserve.connection import Connection
from fitserve.results import Record, id_of


class Keys(Connection):
    async def session(self) -> Record:
        """The `role` and the `models` of this client's key."""
        return Record(await self._call("GET sessions/current"))

    async def keys(self) -> list[Record]:
        return await self._all("GET keys")

    async def create_key(self, /, role: str, **fields: Any) -> Record:
        """Its `key` is shown this once. Fields: `name`, `models`, `ttl_seconds` and limits."""
        return Record(await self._call("POST keys", {"role": role} | fields))

    async def set_quota(self, key: Record | str, max_storage_bytes: int | None) -> Record:
        body = {"max_storage_bytes": max_storage_bytes}
        return Record(await self._call("PATCH keys/{id}", body, id=id_of(key)))

    async def revoke_key(self, key: Record | str) -> None:
        """By its id."""
        await self._call("DELETE keys/{id}", id=id_of(key))
