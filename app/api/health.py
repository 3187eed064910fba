"""Probes and metrics."""

from typing import Literal

from fastapi import Depends
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from app.api.guard import TheService, needs, new_router, not_limited
from app.errors import Unavailable
from app.operations.metrics import exposition
from models.shapes import Record

router = new_router("health", prefix="")


class Health(Record):
    status: Literal["ok"] = "ok"


@router.get("/healthz", openapi_extra=needs("open"))
async def health() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz", openapi_extra=needs("open"))
async def ready(service: TheService) -> Health:
    """The database answers, and the live versions are loaded."""
    if service.draining:
        raise Unavailable("stopping", "The service is stopping.")
    if not service.warm:
        raise Unavailable("starting", "The service is still loading its models.")
    await service.directory.refresh()
    return Health()


@router.get(
    "/metrics",
    response_class=PlainTextResponse,
    dependencies=[Depends(not_limited)],
    openapi_extra=needs("train"),
)
def metrics(service: TheService) -> PlainTextResponse:
    """Prometheus metrics, added up over this machine's API processes."""
    return PlainTextResponse(exposition(service.database), media_type=CONTENT_TYPE_PLAIN_0_0_4)
