"""List alerts."""

from typing import Annotated

from fastapi import Query

from app.alerts import records
from app.alerts.records import Alert, AlertFilter
from app.db.paging import Page
from app.http.guard import Caller, CurrentService, needs, new_router

router = new_router("alerts")


@router.get("/alerts", openapi_extra=needs("train"))
def list_alerts(
    service: CurrentService, caller: Caller, wanted: Annotated[AlertFilter, Query()]
) -> Page[Alert]:
    """The alerts of the models that the key reaches, newest first."""
    return records.page(service.database, caller, wanted)
