"""Models, their versions, and the aliases that serve them."""

from typing import IO, Any

from fitserve.connection import FilePath
from fitserve.operations.datasets import Datasets
from fitserve.results import Record, Version

#: A number or an alias.
type VersionName = int | str
_VERSION, _ALIAS = "models/{model}/versions/{version}", "models/{model}/aliases/{alias}"


class Models(Datasets):
    async def models(self) -> list[Record]:
        return await self._all("GET models")

    async def model(self, model: str) -> Record:
        return Record(await self._call("GET models/{model}", model=model))

    async def update_model(self, /, model: str, **fields: Any) -> Record:
        """Fields: `log`, such as `{"key": "order_id"}` or None, and `public_fields`."""
        return Record(await self._call("PATCH models/{model}", fields, model=model))

    async def delete_model(self, model: str) -> None:
        await self._call("DELETE models/{model}", model=model)

    async def schema(self, model: str, version: VersionName = "live") -> Record:
        """The inputs that a version takes, and what it predicts."""
        return Record(await self._call("GET models/{model}/schema", model=model, version=version))

    async def versions(self, model: str, limit: int | None = None) -> list[Version]:
        """Newest first."""
        return list(
            map(Version, await self._all("GET models/{model}/versions", limit, model=model))
        )

    async def version(self, model: str, version: VersionName = "live") -> Version:
        return Version(await self._call(f"GET {_VERSION}", model=model, version=version))

    async def delete_version(self, model: str, version: int) -> None:
        await self._call(f"DELETE {_VERSION}", model=model, version=version)

    async def export_version(
        self, model: str, to: FilePath | IO[bytes], version: VersionName = "live"
    ) -> None:
        await self._download(f"GET {_VERSION}/export", to, model=model, version=version)

    async def export_onnx(
        self, model: str, to: FilePath | IO[bytes], version: VersionName = "live"
    ) -> None:
        await self._download(f"GET {_VERSION}/onnx", to, model=model, version=version)

    async def import_version(self, model: str, file: FilePath, promote: bool = False) -> Version:
        """Import only files from a source that you trust."""
        route = "POST models/{model}/versions"
        return Version(await self._send_file(route, file, model=model, promote=promote))

    async def promote(
        self,
        model: str,
        version: int,
        *,
        alias: str = "live",
        canary: tuple[int, float] | None = None,
        shadow: int | None = None,
        force: bool = False,
    ) -> Record:
        """Send an alias's requests to a version. `canary` is another version and its share."""
        body = {
            "version": version,
            "canary": canary and {"version": canary[0], "share": canary[1]},
            "shadow": shadow and {"version": shadow},
            "force": force,
        }
        return Record(await self._call(f"PUT {_ALIAS}", body, model=model, alias=alias))

    async def rollback(self, /, model: str, *, alias: str = "live", **fields: Any) -> Record:
        """Undo the last move, or end a canary or shadow. Fields: `to` and `force`."""
        return Record(await self._call(f"POST {_ALIAS}/rollback", fields, model=model, alias=alias))

    async def rollback_target(self, model: str, alias: str = "live") -> int | None:
        """The version to which a rollback would lead."""
        answer = await self._call(f"GET {_ALIAS}/rollback", model=model, alias=alias)
        version: int | None = answer.version
        return version

    async def alias_history(self, model: str, alias: str = "live") -> list[Record]:
        return await self._all(f"GET {_ALIAS}/history", model=model, alias=alias)

    async def delete_alias(self, model: str, alias: str) -> None:
        await self._call(f"DELETE {_ALIAS}", model=model, alias=alias)
