"""Create, list and revoke keys."""

from asyncio import to_thread
from typing import Annotated

from fastapi import Depends, Query, Request

from app.access import keys, sign_in
from app.access.keys import Key, KeyRequest, NewKey
from app.db.paging import Page, Paging
from app.http.guard import CurrentService, needs, new_router, not_limited
from app.names import Name

router = new_router("keys")
router.dependencies.append(Depends(not_limited))
sessions = new_router("keys")


@router.post("/keys", status_code=201, openapi_extra=needs("admin"))
def create_key(service: CurrentService, body: KeyRequest) -> NewKey:
    return keys.create(service.database, body)


@router.get("/keys", openapi_extra=needs("admin"))
def list_keys(service: CurrentService, paging: Annotated[Paging, Query()]) -> Page[Key]:
    return keys.page(service.database, paging)


@router.delete("/keys/{id}", status_code=204, openapi_extra=needs("admin"))
async def revoke_key(service: CurrentService, id: Name) -> None:
    await to_thread(keys.revoke, service.database, id)
    await service.directory.refresh()


@sessions.post("/sessions", status_code=201, openapi_extra=needs("open", security=[{"bearer": []}]))
def sign_in_by_link(service: CurrentService, request: Request) -> NewKey:
    """Trade the code of a one-time link, sent as the bearer, for an admin key of 12 hours."""
    _, _, code = request.headers.get("authorization", "").partition(" ")
    return sign_in.redeem(service.database, code.encode())
