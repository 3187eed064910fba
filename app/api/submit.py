"""The routes that submit jobs, made from the tables of job kinds and of families."""

from asyncio import to_thread
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Request, Response

from app.api.jobs import Wait, answer_with_job
from app.api.staging import staging
from app.datasets.parsing import stage_rows
from app.http.bodies import end_turn
from app.http.guard import Caller, CurrentService, needs
from app.jobs.kinds import KINDS
from app.jobs.records import Job
from app.jobs.submit import Submission
from app.names import Name, Title
from models.family import Family
from models.tasks.requests import DataRequest, JobRequest, TrainRequest

_Key = Annotated[Title | None, Header(description="A repeat gets the same job.")]


async def _submission(
    service: CurrentService, caller: Caller, model: Name, idempotency_key: _Key = None
) -> Submission:
    settings, database = service.settings, service.database
    return Submission(settings, database, service.queue, caller, model, idempotency_key)


Submit = Annotated[Submission, Depends(_submission)]


async def _accept(
    http: Request, submission: Submission, kind: str, request: JobRequest, family: str | None
) -> Job:
    if not isinstance(request, DataRequest) or request.rows is None:
        return await to_thread(submission.submit, kind, request, family)
    # A version says what each cell means, so nothing is inferred that could disagree with it.
    stage = partial(
        stage_rows, submission.settings, http.state.body, isinstance(request, TrainRequest)
    )
    async with staging(http, len(http.state.body), stage) as staged:
        return await to_thread(submission.submit, kind, request, family, staged)


def add_job_route(router: APIRouter, name: str, family: Family | None = None) -> None:
    kind = KINDS[name]
    trains = family if name == "train" else None
    request: Any = trains.request if trains else kind.request
    has_table = issubclass(request, DataRequest)
    # A job that reads no dataset can do without a body.
    has_required = any(field.is_required() for field in request.model_fields.values())
    default = ... if (request.needs_table if has_table else has_required) else None

    async def submit(
        http: Request, submission: Submit, response: Response, body: Any = default, wait: Wait = 0
    ) -> Any:
        job = await _accept(
            http, submission, name, body or request(), family.name if family else None
        )
        http.state.body = None
        end_turn()
        return await answer_with_job(http, job, wait, response)

    submit.__annotations__["body"] = request if default else request | None
    router.post(
        f"/{family.name if family else 'models'}/{{model}}/{kind.path or name}",
        name=f"{name}_{family.name}" if family else name,
        description=trains.summary if trains else kind.summary,
        status_code=202,
        response_model=kind.job,
        response_description="The job is queued or running.",
        responses={200: {"model": kind.job, "description": "The job ended within `wait`."}},
        openapi_extra=needs("train") | ({"x-table": True} if has_table else {}),
    )(submit)
