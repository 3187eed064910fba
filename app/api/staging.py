"""Have a parser process read a table, which the request then stores or gives up."""

from asyncio import to_thread
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from fastapi import Request

from app.datasets.staged import StagedDataset
from app.db import blobs
from app.db.database import new_id
from app.http.disconnect import while_connected
from app.service import Service


@asynccontextmanager
async def staging(
    request: Request, size: int, stage: Callable[[str], StagedDataset]
) -> AsyncIterator[StagedDataset]:
    """`stage` takes the id of the blob to write, so that one can be removed whose writer died."""
    service: Service = request.app.state.service
    blob_id, key_id, staged = new_id(), request.state.principal.key_id, None
    try:
        parsing = service.uploads.run(partial(stage, blob_id), size, key_id)
        staged = await while_connected(request.receive, parsing)
        yield staged
    finally:
        if staged is None or staged.blob.is_started:
            await to_thread(blobs.abandon, service.database, blob_id)
