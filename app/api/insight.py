"""Jobs that look into a version: diagnose, compare, and score a dataset."""

from asyncio import to_thread
from typing import Any

from fastapi import Response

from app.api.families import Submit, job_route
from app.api.guard import TheService, new_router
from app.api.jobs import Wait, answer_with_job
from app.jobs.requests import CompareRequest, DiagnoseRequest, ScoreRequest
from app.jobs.store import CompareJob, DiagnoseJob, ScoreJob

router = new_router("models", "/v1/models/{model}")


@router.post("/diagnose", **job_route("diagnose", DiagnoseJob))
async def diagnose(
    service: TheService,
    submit: Submit,
    response: Response,
    body: DiagnoseRequest | None = None,
    wait: Wait = 0,
) -> Any:
    """Tell bias from variance on the version's own data, and try the next steps."""
    request = body or DiagnoseRequest()
    job = await to_thread(submit.submit, "diagnose", request, lambda x: x.diagnose(request))
    return await answer_with_job(service, submit.principal, job, wait, response)


@router.post("/compare", **job_route("compare", CompareJob))
async def compare(
    body: CompareRequest, service: TheService, submit: Submit, response: Response, wait: Wait = 0
) -> Any:
    """Score two versions on the rows of a table that neither learned from."""
    job = await to_thread(submit.submit, "compare", body, lambda x: x.compare(body))
    return await answer_with_job(service, submit.principal, job, wait, response)


@router.post("/score", **job_route("score", ScoreJob))
async def score(
    body: ScoreRequest, service: TheService, submit: Submit, response: Response, wait: Wait = 0
) -> Any:
    """Predict for a whole dataset. The file is then at `result.url`."""
    job = await to_thread(submit.submit, "score", body, lambda x: x.score(body))
    return await answer_with_job(service, submit.principal, job, wait, response)
