"""Create, list, change and revoke keys."""

from asyncio import to_thread
from typing import Annotated

from fastapi import Depends, Query, Request

from app.access import keys, sign_in
from app.access.keys import Key, KeyChange, KeyRequest, NewKey
from app.access.sign_in import Session
from app.db.paging import Page, Paging
from app.http.guard import Caller, CurrentService, needs, new_router, not_limited
from app.names import Name

router = new_router("keys")
router.dependencies.append(Depends(not_limited))
sessions = new_router("keys")


@router.post("/keys", status_code=201, openapi_extra=needs("admin"))
def create_key(service: CurrentService, caller: Caller, body: KeyRequest) -> NewKey:
    return keys.create(service.database, body, caller.key_id)


@router.get("/keys", openapi_extra=needs("admin"))
def list_keys(service: CurrentService, paging: Annotated[Paging, Query()]) -> Page[Key]:
    return keys.page(service.database, paging)


@router.patch("/keys/{id}", openapi_extra=needs("admin"))
def update_key(service: CurrentService, id: Name, body: KeyChange) -> Key:
    return keys.update(service.database, id, body)


@router.delete("/keys/{id}", status_code=204, openapi_extra=needs("admin"))
async def revoke_key(service: CurrentService, id: Name) -> None:
    """End the key, its tokens, its schedules and its unfinished jobs."""
    await to_thread(keys.revoke, service.database, id)
    await service.directory.refresh()


@sessions.post("/sessions", status_code=201, openapi_extra=needs("open", security=[{"bearer": []}]))
def sign_in_by_link(service: CurrentService, request: Request) -> NewKey:
    """Trade the code of a one-time link, sent as the bearer, for an admin key of 12 hours."""
    _, _, code = request.headers.get("authorization", "").partition(" ")
    return sign_in.redeem(service.database, code.encode())


@sessions.get("/sessions/current", openapi_extra=needs("predict"))
def get_session(service: CurrentService, caller: Caller) -> Session:
    return sign_in.current(service.database, caller.key_id)


@sessions.delete("/sessions/current", status_code=204, openapi_extra=needs("admin"))
async def sign_out(service: CurrentService, caller: Caller) -> None:
    """Revoke the key that a link gave. Its jobs finish, and its schedules go on."""
    await to_thread(sign_in.sign_out, service.database, caller.key_id)
    await service.directory.refresh()
