"""Probes and metrics."""

from typing import Literal

from fastapi import Depends
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from app.http.guard import CurrentService, needs, new_router, not_limited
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
async def ready(service: CurrentService) -> Health:
    """The database answers, and the live versions are loaded."""
    await service.check_ready()
    return Health()


@router.get(
    "/metrics",
    response_class=PlainTextResponse,
    dependencies=[Depends(not_limited)],
    openapi_extra=needs("train"),
)
def metrics(service: CurrentService) -> PlainTextResponse:
    """Prometheus metrics, added up over this machine's API processes."""
    text = exposition(service.database, service.settings.data_dir)
    return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
