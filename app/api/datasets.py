"""Upload, read and delete datasets."""

import shutil
from asyncio import to_thread
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated, Any

from fastapi import BackgroundTasks, Depends, Query, Request, Response

from app import scratch
from app.access.principal import Principal
from app.api.files import FILE_CONTENT, form_type_of
from app.api.staging import staging
from app.datasets import parsing, store
from app.datasets.options import ExternalOptions, ReadOptions
from app.datasets.parsing import UploadedFile
from app.datasets.preview import Preview, PreviewRequest, make_preview
from app.datasets.staged import StagedDataset
from app.datasets.store import Dataset, DatasetFilter, FilePreview
from app.db import blobs
from app.db.paging import Page, Paging
from app.http.bodies import save_body
from app.http.disconnect import while_connected
from app.http.guard import Caller, CurrentService, needs, new_router, not_limited
from app.isolation.caps import STORED_BYTES
from app.isolation.parser import SMALL_BYTES
from app.names import Name, Title
from app.service import Service

router = new_router("datasets")
_UPLOAD_BODY = {"required": True, "content": FILE_CONTENT}


class FileOptions(ReadOptions):
    append_to: Name | None = None
    """A dataset's id. The new dataset has its rows and then the file's, and shares its storage."""


class UploadOptions(FileOptions):
    name: Title | None = None
    """Default: that of `append_to`, or `dataset`."""


class ExternalRequest(ExternalOptions):
    name: Title = "dataset"


def _save(service: Service, staged: StagedDataset, name: str, key_id: str) -> Dataset:
    with service.database.write() as connection:
        return staged.save(connection, name, key_id)


def _check_appendable(service: Service, dataset_id: str, caller: Principal) -> None:
    with service.database.read() as connection:
        store.find_appendable(connection, dataset_id, caller)


def _save_upload(
    service: Service, staged: StagedDataset, options: UploadOptions, caller: Principal
) -> Dataset:
    if options.append_to is None:
        return _save(service, staged, options.name or "dataset", caller.key_id)
    with service.database.exclusive() as connection:
        saved = staged.save(connection, options.name, caller.key_id)
        return store.shown(connection, caller, store.find(connection, saved.id, None))


@asynccontextmanager
async def _received(
    request: Request, service: Service, caller: Principal, options: FileOptions
) -> AsyncIterator[tuple[UploadedFile, int]]:
    """The body in a scratch folder, and its size."""
    options.type_options()  # Faulty options are refused before the file is read.
    if options.append_to is not None:
        await to_thread(_check_appendable, service, options.append_to, caller)
    settings = service.settings
    reading = ReadOptions.model_construct(**options.model_dump(exclude={"name", "append_to"}))
    with scratch.owned_folder(settings.scratch_dir, "upload-") as folder:
        size = await save_body(request, settings, path := folder / "body")
        yield UploadedFile(settings, path, form_type_of(request), reading, options.append_to), size
        if size > SMALL_BYTES:
            # Removing a large file would hold up the event loop.
            await to_thread(shutil.rmtree, folder)


@router.post("/datasets", status_code=201, openapi_extra=needs("train", requestBody=_UPLOAD_BODY))
async def upload_dataset(
    service: CurrentService,
    caller: Caller,
    request: Request,
    response: Response,
    options: Annotated[UploadOptions, Query()],
) -> Dataset:
    """A table, also compressed, or a zip of images, sounds or fonts."""
    async with (
        _received(request, service, caller, options) as (file, size),
        staging(request, size, partial(parsing.stage_file, file)) as staged,
    ):
        dataset = await to_thread(_save_upload, service, staged, options, caller)
    response.headers["Location"] = f"/v1/datasets/{dataset.id}"
    return dataset


@router.post("/datasets/preview", openapi_extra=needs("train", requestBody=_UPLOAD_BODY))
async def preview_file(
    service: CurrentService,
    caller: Caller,
    request: Request,
    options: Annotated[FileOptions, Query()],
) -> FilePreview:
    """How an upload with these options would be read, or why it would be refused. None is kept."""
    async with _received(request, service, caller, options) as (file, size):
        reading = service.uploads.run(partial(parsing.preview_file, file), size, caller.key_id)
        return await while_connected(request.receive, reading)


@router.post(
    "/datasets/external",
    status_code=201,
    dependencies=[Depends(not_limited)],
    openapi_extra=needs("train"),
)
async def register_dataset(
    service: CurrentService, caller: Caller, request: Request, body: ExternalRequest
) -> Dataset:
    """Refer to Parquet files under a root that the operator allows, without copying them."""
    options = ExternalOptions(**body.model_dump(exclude={"name"}))
    stage = partial(parsing.stage_external, service.settings, options)
    async with staging(request, STORED_BYTES, stage) as staged:
        return await to_thread(_save, service, staged, body.name, caller.key_id)


@router.get("/datasets", openapi_extra=needs("train"))
def list_datasets(
    service: CurrentService, caller: Caller, wanted: Annotated[DatasetFilter, Query()]
) -> Page[Dataset]:
    return store.page(service.database, caller, wanted)


@router.get("/datasets/{id}", openapi_extra=needs("train"))
def get_dataset(service: CurrentService, caller: Caller, id: Name) -> Dataset:
    return store.get(service.database, id, caller)


@router.get(
    "/datasets/{id}/rows", response_model=Page[dict[str, Any]], openapi_extra=needs("train")
)
async def list_rows(
    service: CurrentService,
    caller: Caller,
    request: Request,
    id: Name,
    paging: Annotated[Paging, Query()],
) -> Response:
    is_external = await to_thread(store.is_external, service.database, id, caller)
    size = STORED_BYTES if is_external else 0
    reading = service.uploads.run(
        partial(parsing.page_of_rows, id, caller, paging), size, caller.key_id
    )
    page = await while_connected(request.receive, reading)
    return Response(page, media_type="application/json")


@router.post("/datasets/{id}/preview", openapi_extra=needs("train"))
async def preview_augmentation(
    service: CurrentService, caller: Caller, request: Request, id: Name, body: PreviewRequest
) -> Preview:
    """Some images or sounds, each with variants that an augmentation makes of it."""
    work = partial(make_preview, id, caller, body)
    return await while_connected(request.receive, service.uploads.run(work, 0, caller.key_id))


@router.delete("/datasets/{id}", status_code=204, openapi_extra=needs("admin"))
def delete_dataset(
    service: CurrentService, caller: Caller, id: Name, later: BackgroundTasks
) -> None:
    store.delete(service.database, id, caller)
    later.add_task(blobs.sweep, service.database)
