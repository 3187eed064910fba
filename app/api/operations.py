"""Export and import, schedules, and drift."""

from asyncio import to_thread
from typing import Annotated, Any

from fastapi import Query, Request, Response

from app import scratch
from app.api.models import Version
from app.http.bodies import save_body
from app.http.guard import Caller, CurrentService, needs, new_router
from app.names import LIVE, AliasName, Name, VersionNumber
from app.operations import schedules
from app.operations.retention import DRIFT_HOURS
from app.operations.schedules import AcceptRequest, Schedule, ScheduleRequest
from app.registry import transfer
from app.serving import drift
from app.serving.drift import Drift

router = new_router("models", "/v1/models/{model}")
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_FILE: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": _BYTES}}}


def _attachment(content: bytes, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, 200, headers, "application/octet-stream")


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


@router.put("/schedule", openapi_extra=needs("train"))
def set_schedule(
    service: CurrentService, caller: Caller, model: Name, body: ScheduleRequest
) -> Schedule:
    """Retrain on all rows so far, and put the result live unless it is worse."""
    return schedules.put(service.database, model, body, caller.key_id)


@router.get("/schedule", openapi_extra=needs("train"))
def get_schedule(service: CurrentService, model: Name) -> Schedule:
    return schedules.get(service.database, model)


@router.post("/schedule/accept", openapi_extra=needs("train"))
def accept_upload(
    service: CurrentService, model: Name, body: AcceptRequest | None = None
) -> Schedule:
    """Take an upload that was held back into the history, and retrain now."""
    return schedules.accept(service.database, model, body or AcceptRequest())


@router.delete("/schedule", status_code=204, openapi_extra=needs("admin"))
def delete_schedule(service: CurrentService, model: Name) -> None:
    schedules.delete(service.database, model)


@router.get("/drift", openapi_extra=needs("train"))
async def get_drift(
    service: CurrentService,
    model: Name,
    version: VersionNumber | AliasName = LIVE,
    hours: Annotated[int, Query(ge=1, le=DRIFT_HOURS)] = 24,
) -> Drift:
    """How far the inputs and predictions of recent requests lie from those of training."""
    _, found = await service.directory.find(model, str(version))
    loaded = await service.directory.predictors.get(found)
    result = Drift(model=model, version=found.number, hours=hours, rows=0, features=[])
    if sampler := loaded.sampler:
        await to_thread(drift.flush, service.database, {found.blob_id: sampler})
        served = await to_thread(drift.served_counts, service.database, found.blob_id, hours)
        if served:
            result.rows = round(sum(served[0]))
            result.features, result.predictions = await to_thread(sampler.reference.compare, served)
    return result
