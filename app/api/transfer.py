"""Export and import versions."""

from asyncio import to_thread
from typing import Any

from fastapi import Request, Response

from app import scratch
from app.api.files import BINARY, attachment_headers
from app.api.models import Version
from app.http.bodies import save_body
from app.http.guard import Caller, CurrentService, needs, new_router
from app.names import AliasName, Name, VersionNumber
from app.registry import transfer

router = new_router("models", "/v1/models/{model}")
_BYTES = {"application/octet-stream": {"schema": BINARY}}
_FILE: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": _BYTES}}}


def _attachment(content: bytes, name: str) -> Response:
    return Response(content, 200, attachment_headers(name), "application/octet-stream")


@router.get("/versions/{version}/export", openapi_extra=needs("train"), **_FILE)
def export_version(
    service: CurrentService, model: Name, version: VersionNumber | AliasName
) -> Response:
    """One file with the weights and the report, but not the dataset."""
    content = transfer.export_version(service.database, model, version)
    return _attachment(content, f"{model}-{version}.fitserve")


@router.get("/versions/{version}/onnx", openapi_extra=needs("train"), **_FILE)
def download_onnx(
    service: CurrentService, model: Name, version: VersionNumber | AliasName
) -> Response:
    content = transfer.onnx_of(service.database, model, version)
    return _attachment(content, f"{model}-{version}.onnx")


@router.post(
    "/versions",
    status_code=201,
    openapi_extra=needs("admin", requestBody={"required": True, "content": _BYTES}),
)
async def import_version(
    service: CurrentService, caller: Caller, request: Request, model: Name, promote: bool = False
) -> Version:
    """Add an exported version. Import only files from a source that you trust."""
    with scratch.owned_folder(service.settings.scratch_dir, "import-") as folder:
        await save_body(request, service.settings, path := folder / "body", is_held=True)
        version = await to_thread(
            transfer.import_version, service.database, model, path, promote, caller.key_id
        )
    await service.directory.refresh()
    return version
