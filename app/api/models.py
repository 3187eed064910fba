"""Models, versions and aliases."""

from asyncio import to_thread
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import BackgroundTasks, Query, Response
from pydantic import Field, create_model

from app.db import blobs
from app.db.database import Database, bump_revision
from app.db.paging import Page, Paging
from app.db.schema import models
from app.http.guard import Caller, CurrentService, needs, new_router
from app.isolation.caps import STORED_BYTES
from app.isolation.parser import call_with_database
from app.names import LIVE, AliasName, Name, VersionNumber
from app.predictions.state import set_log
from app.recommend.shapes import NewModel
from app.registry import aliases, deletion, records
from app.registry.aliases import AliasMove, RollbackTarget
from app.registry.records import Canary, LogSettings, Model, Schema, Shadow, VersionRecord
from models.catalog import FAMILIES
from models.family import Family
from models.shapes import DescribedAs, Strict, keeps_optional_keys

router = new_router("models", "/v1/models")
Paged = Annotated[Paging, Query()]


def _version_of(family: Family) -> Any:
    fields: Any = {"family": Literal[family.name], "params": family.params}
    name, details = f"{family.name.title()}Version", keeps_optional_keys(family.details)
    return create_model(name, __base__=VersionRecord, details=details, **fields)


_BY_FAMILY = DescribedAs.one_of(map(_version_of, FAMILIES.values()), "family")
type Version = Annotated[VersionRecord, _BY_FAMILY]


class _Forced(Strict):
    force: bool = False
    """Move even where that breaks callers."""


class Rollback(_Forced):
    to: VersionNumber | None = None
    """Refuse unless it leads to this version, so that a repeated request does not go further."""


class Move(_Forced):
    version: VersionNumber
    canary: Canary | None = None
    """A second version that takes a share of the requests."""
    shadow: Shadow | None = None
    """A version that scores the same rows without answering. It needs the prediction log."""


class ModelChange(Strict):
    """What is left out stays as it is."""

    public_fields: list[str] = Field([], max_length=1_000)
    """The item attributes that tokens may read and filter on."""
    log: LogSettings | None = None
    """Store each prediction with its row. Null stops that, and stored rows stay for their days."""


@router.get("", openapi_extra=needs("train"))
def list_models(service: CurrentService, caller: Caller, paging: Paged) -> Page[Model]:
    return records.page_models(service.database, caller, paging)


@router.get("/{model}", openapi_extra=needs("train"))
def get_model(service: CurrentService, model: Name) -> Model:
    return records.get_model(service.database, model)


@router.put(
    "/{model}",
    openapi_extra=needs("train"),
    responses={201: {"model": Model, "description": "The model is new."}},
)
async def create_model_without_version(
    service: CurrentService, caller: Caller, model: Name, body: NewModel, response: Response
) -> Model:
    """Make a recommender that serves lists and takes feedback before its first training."""
    work = partial(call_with_database, "app.recommend.launch:launch", caller, model, body)
    is_new = await service.uploads.run(work, STORED_BYTES if body.items else 0, caller.key_id)
    await service.directory.refresh()
    response.status_code = 201 if is_new else 200
    return await to_thread(records.get_model, service.database, model)


def _update(database: Database, name: str, change: ModelChange, key_id: str) -> Model:
    with database.exclusive() as connection:
        model = records.find_model(connection, name)
        if "public_fields" in change.model_fields_set:
            changed = models.update().filter_by(id=model.id)
            connection.execute(changed.values(public_fields=change.public_fields))
        if "log" in change.model_fields_set:
            set_log(connection, model, change.log, key_id)
        bump_revision(connection, model.id)
    return records.get_model(database, name)


@router.patch("/{model}", openapi_extra=needs("train"))
async def update_model(
    service: CurrentService, caller: Caller, model: Name, body: ModelChange
) -> Model:
    updated = await to_thread(_update, service.database, model, body, caller.key_id)
    await service.directory.refresh()
    return updated


@router.delete("/{model}", status_code=204, openapi_extra=needs("admin"))
async def delete_model(
    service: CurrentService, caller: Caller, model: Name, later: BackgroundTasks
) -> None:
    await to_thread(deletion.delete_model, service.database, model, caller)
    await service.directory.refresh()
    later.add_task(blobs.sweep, service.database)


@router.get("/{model}/schema", openapi_extra=needs("predict"))
def get_schema(
    service: CurrentService, model: Name, version: VersionNumber | AliasName = LIVE
) -> Schema:
    """The inputs that a version takes, and what it predicts."""
    return records.get_schema(service.database, model, version)


@router.get("/{model}/versions", openapi_extra=needs("train"))
def list_versions(service: CurrentService, model: Name, paging: Paged) -> Page[Version]:
    return records.page_versions(service.database, model, paging)


@router.get("/{model}/versions/{version}", openapi_extra=needs("train"))
def get_version(
    service: CurrentService, model: Name, version: VersionNumber | AliasName
) -> Version:
    return records.get_version(service.database, model, version)


@router.delete("/{model}/versions/{version}", status_code=204, openapi_extra=needs("admin"))
async def delete_version(
    service: CurrentService,
    caller: Caller,
    model: Name,
    version: VersionNumber,
    later: BackgroundTasks,
) -> None:
    await to_thread(deletion.delete_version, service.database, model, version, caller)
    await service.directory.refresh()
    later.add_task(blobs.sweep, service.database)


@router.put("/{model}/aliases/{alias}", openapi_extra=needs("train"))
async def move_alias(
    service: CurrentService, caller: Caller, model: Name, alias: AliasName, body: Move
) -> AliasMove:
    # A version that cannot be loaded is refused before any traffic goes to it.
    for number in (body.version, *([body.canary.version] if body.canary else [])):
        _, version = await service.directory.find(model, str(number))
        await service.directory.predictors.get(version)
    change = aliases.AliasChange(
        alias, body.version, "move", caller.key_id, body.canary, body.shadow
    )
    move = await to_thread(aliases.move, service.database, model, change, body.force)
    await service.directory.refresh()
    return move


@router.post("/{model}/aliases/{alias}/rollback", openapi_extra=needs("train"))
async def roll_back_alias(
    service: CurrentService,
    caller: Caller,
    model: Name,
    alias: AliasName,
    body: Rollback | None = None,
) -> AliasMove:
    """Undo the alias's last move. Each further call goes one move further back."""
    body = body or Rollback()
    move = await to_thread(
        aliases.roll_back, service.database, model, alias, caller.key_id, body.force, body.to
    )
    await service.directory.refresh()
    return move


@router.get("/{model}/aliases/{alias}/rollback", openapi_extra=needs("train"))
def get_rollback_target(service: CurrentService, model: Name, alias: AliasName) -> RollbackTarget:
    """Where a rollback would lead."""
    return aliases.rollback_target(service.database, model, alias)


@router.get("/{model}/aliases/{alias}/history", openapi_extra=needs("train"))
def alias_history(
    service: CurrentService, model: Name, alias: AliasName, paging: Paged
) -> Page[AliasMove]:
    return aliases.history(service.database, model, alias, paging)


@router.delete("/{model}/aliases/{alias}", status_code=204, openapi_extra=needs("admin"))
async def delete_alias(
    service: CurrentService, caller: Caller, model: Name, alias: AliasName
) -> None:
    await to_thread(aliases.remove, service.database, model, alias, caller.key_id)
    await service.directory.refresh()
