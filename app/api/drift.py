"""A version's drift over recent requests."""

from asyncio import to_thread
from typing import Annotated

from fastapi import Query

from app.http.guard import CurrentService, needs, new_router
from app.names import LIVE, AliasName, Name, VersionNumber
from app.operations.retention import DRIFT_HOURS
from app.serving import drift
from app.serving.drift import Drift

router = new_router("models", "/v1/models/{model}")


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
