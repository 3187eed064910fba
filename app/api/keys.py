"""Create, list and revoke keys."""

from asyncio import to_thread
from typing import Annotated

from fastapi import Depends, Query

from app.access import keys
from app.access.keys import Key, KeyRequest, NewKey
from app.api.guard import Caller, TheService, needs, new_router, not_limited
from app.db.paging import Page, Paging
from app.errors import Forbidden
from app.names import Name


router = new_router("keys")
router.dependencies.append(Depends(not_limited))


@router.post("/keys", status_code=201, openapi_extra=needs("admin"))
def create_key(service: TheService, body: KeyRequest) -> NewKey:
    return keys.create(service.database, body)


@router.get("/keys", openapi_extra=needs("admin"))
def list_keys(service: TheService, paging: Annotated[Paging, Query()]) -> Page[Key]:
    return keys.page(service.database, paging)


@router.delete("/keys/{id}", status_code=204, openapi_extra=needs("admin"))
async def revoke_key(service: TheService, id: Name) -> None:
    await to_thread(keys.revoke, service.database, id)
    await service.directory.refresh()
