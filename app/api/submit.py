"""The routes that submit jobs, made from the tables of job kinds and of families."""

from asyncio import to_thread
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Response

from app.api.jobs import Wait, answer_with_job
from app.http.guard import Caller, CurrentService, needs
from app.jobs.kinds import KINDS
from app.jobs.submit import Submission
from app.names import Name, Title
from models.family import Family
from models.tasks.requests import DataRequest

_Key = Annotated[Title | None, Header(description="A repeat gets the same job.")]


async def _submission(
    service: CurrentService, caller: Caller, model: Name, idempotency_key: _Key = None
) -> Submission:
    settings, database = service.settings, service.database
    return Submission(settings, database, service.queue, caller, model, idempotency_key)


Submit = Annotated[Submission, Depends(_submission)]


def add_job_route(router: APIRouter, name: str, family: Family | None = None) -> None:
    kind = KINDS[name]
    trains = family if name == "train" else None
    request: Any = trains.request if trains else kind.request
    # A job that reads no dataset can do without a body.
    default = ... if issubclass(request, DataRequest) else None

    async def submit(
        service: CurrentService, to: Submit, response: Response, body: Any = default, wait: Wait = 0
    ) -> Any:
        job = await to_thread(to.submit, name, body or request(), family.name if family else None)
        return await answer_with_job(service, to.principal, job, wait, response)

    submit.__annotations__["body"] = request if default else request | None
    router.post(
        f"/{family.name if family else 'models'}/{{model}}/{name}",
        name=f"{name}_{family.name}" if family else name,
        description=trains.summary if trains else kind.summary,
        status_code=202,
        response_model=kind.job,
        response_description="The job is queued or running.",
        responses={200: {"model": kind.job, "description": "The job ended within `wait`."}},
        openapi_extra=needs("train"),
    )(submit)
