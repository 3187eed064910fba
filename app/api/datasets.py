"""Upload, read and delete datasets."""

import shutil
from asyncio import to_thread
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import NamedTemporaryFile
from typing import IO, Annotated, Any

from fastapi import BackgroundTasks, Depends, Query, Request, Response
from pydantic import Field
from starlette.datastructures import UploadFile

from app.datasets import store
from app.datasets.options import ReadOptions
from app.datasets.store import Dataset
from app.db import blobs
from app.db.paging import Page, Paging
from app.errors import Invalid
from app.http.bodies import limited_upload
from app.http.guard import Caller, CurrentService, needs, new_router, not_limited
from app.names import Name, Title
from app.settings import Settings
from models.shapes import Strict
from models.tables.columns import TypeName, TypeOptions

router = new_router("datasets")
_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
_CONTENT = {"application/octet-stream": {"schema": _FILE}, "multipart/form-data": {"schema": _FORM}}
_UPLOAD_BODY = {"required": True, "content": _CONTENT}


class UploadOptions(ReadOptions):
    name: Title = "dataset"


class ExternalRequest(Strict):
    location: str = Field(pattern=r"^(/|s3://)[^\x00-\x1f]{1,1000}$")
    """A Parquet file or a folder of them: an absolute path, or `s3://bucket/prefix`."""
    name: Title = "dataset"
    types: dict[str, TypeName] = {}
    missing: list[str] = Field([], max_length=100)
    """Further spellings of a missing value."""
    skip_columns: list[str] = []


class DatasetFilter(Paging):
    name: Title | None = None


@asynccontextmanager
async def _received(request: Request, settings: Settings) -> AsyncIterator[IO[bytes]]:
    request = limited_upload(request, settings.max_upload_size)
    with NamedTemporaryFile(dir=settings.scratch_dir) as file:
        if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            async with request.form(max_files=1) as form:
                if not isinstance(upload := form.get("file"), UploadFile) or len(form) > 1:
                    raise Invalid(
                        "invalid_request",
                        "A form holds one field, the file `file`. Options go in the URL.",
                    )
                await to_thread(shutil.copyfileobj, upload.file, file)
        else:
            async for piece in request.stream():
                file.write(piece)
        yield file


@router.post("/datasets", status_code=201, openapi_extra=needs("train", requestBody=_UPLOAD_BODY))
async def upload_dataset(
    service: CurrentService,
    caller: Caller,
    request: Request,
    response: Response,
    options: Annotated[UploadOptions, Query()],
) -> Dataset:
    """CSV, JSON, Parquet, Arrow, a workbook or ARFF, also compressed, or a zip of images."""
    type_options = options.type_options()

    def ingest(file: IO[bytes]) -> Dataset:
        from app.datasets.formats import open_source  # Polars is imported on first need.
        from app.datasets.ingest import stage

        with (
            open_source(file, options, service.settings) as source,
            stage(service.database, source, type_options, options) as staged,
            service.database.write() as connection,
        ):
            return staged.save(connection, options.name, caller.key_id)

    async with _received(request, service.settings) as file:
        dataset = await to_thread(ingest, file)
    response.headers["Location"] = f"/v1/datasets/{dataset.id}"
    return dataset


@router.post(
    "/datasets/external",
    status_code=201,
    dependencies=[Depends(not_limited)],
    openapi_extra=needs("train"),
)
def register_dataset(service: CurrentService, caller: Caller, body: ExternalRequest) -> Dataset:
    """Refer to Parquet files under a root that the operator allows, without copying them."""
    from app.datasets import external
    from app.datasets.ingest import stage

    table = external.find_table(body.location, service.settings)
    rows = [piece.rows for piece in table.pieces]
    whole = {"rows": sum(rows), "part_rows": rows, "pieces": list(map(vars, table.pieces))}
    types = TypeOptions(types=body.types, missing=body.missing)
    with (
        stage(service.database, table.sample(body.skip_columns), types) as staged,
        service.database.write() as connection,
    ):
        return staged.save(connection, body.name, caller.key_id, location=body.location, **whole)


@router.get("/datasets", openapi_extra=needs("train"))
def list_datasets(
    service: CurrentService, caller: Caller, wanted: Annotated[DatasetFilter, Query()]
) -> Page[Dataset]:
    return store.page(service.database, caller, wanted.name, wanted)


@router.get("/datasets/{id}", openapi_extra=needs("train"))
def get_dataset(service: CurrentService, caller: Caller, id: Name) -> Dataset:
    return store.get(service.database, id, caller)


@router.get("/datasets/{id}/rows", openapi_extra=needs("train"))
def list_rows(
    service: CurrentService, caller: Caller, id: Name, paging: Annotated[Paging, Query()]
) -> Page[dict[str, Any]]:
    from app.datasets.tables import StoredTable

    return StoredTable(service.database, id, caller).page(paging)


@router.delete("/datasets/{id}", status_code=204, openapi_extra=needs("admin"))
def delete_dataset(
    service: CurrentService, caller: Caller, id: Name, later: BackgroundTasks
) -> None:
    store.delete(service.database, id, caller)
    later.add_task(blobs.sweep, service.database)
