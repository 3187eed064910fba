"""Set, read and delete a model's retraining schedule."""

from app.http.guard import Caller, CurrentService, needs, new_router
from app.names import Name
from app.operations import schedules
from app.operations.schedules import AcceptRequest, Schedule, ScheduleRequest

router = new_router("models", "/v1/models/{model}")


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
