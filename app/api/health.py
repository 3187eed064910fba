"""Probes for load balancers and container engines."""

from typing import Literal

from fastapi import Request

from app.api.guard import TheService, needs, new_router
from app.errors import Unavailable
from models.shapes import Record

router = new_router("health", prefix="")


class Health(Record):
    status: Literal["ok"] = "ok"


@router.get("/healthz", openapi_extra=needs("open"))
async def health() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz", openapi_extra=needs("open"))
async def ready(service: TheService, request: Request) -> Health:
    """The database answers, and the live versions are loaded."""
    if not request.app.state.warm:
        raise Unavailable("starting", "The service is still loading its models.")
    await service.directory.refresh()
    return Health()
