"""One factory mounts train, evaluate and predict for every family."""

from asyncio import to_thread
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Response

from app.api.fast import FastRoute
from app.api.guard import Caller, TheService, needs, new_router
from app.api.jobs import Wait, answer_with_job
from app.api.predict import add_predict
from app.jobs.requests import EvaluateRequest
from app.jobs.store import EvaluateJob, TrainJob
from app.jobs.submit import Submission
from app.names import Name, Title
from models.catalog import FAMILIES
from models.family import Family


async def _submission(
    service: TheService,
    caller: Caller,
    model: Name,
    idempotency_key: Annotated[
        Title | None, Header(description="A repeat gets the same job.")
    ] = None,
) -> Submission:
    return Submission(
        service.settings, service.database, service.queue, caller, model, idempotency_key
    )


Submit = Annotated[Submission, Depends(_submission)]


def job_route(name: str, job: type[Any]) -> dict[str, Any]:
    return {
        "name": name,
        "status_code": 202,
        "response_model": job,
        "response_description": "The job is queued or running.",
        "responses": {200: {"model": job, "description": "The job ended within `wait`."}},
        "openapi_extra": needs("train"),
    }


def _add_train(router: APIRouter, family: Family) -> None:
    async def train(
        body: Any, service: TheService, submit: Submit, response: Response, wait: Wait = 0
    ) -> Any:
        job = await to_thread(
            submit.submit, "train", body, lambda x: x.train(family, body), family.name
        )
        return await answer_with_job(service, submit.principal, job, wait, response)

    train.__annotations__["body"] = family.request
    route = job_route(f"train_{family.name}", TrainJob)
    router.post(f"/{family.name}/{{model}}/train", description=family.summary, **route)(train)


def _add_evaluate(router: APIRouter, family: str | None) -> None:
    route = job_route(f"evaluate_{family}" if family else "evaluate", EvaluateJob)

    @router.post(f"/{family or 'models'}/{{model}}/evaluate", **route)
    async def evaluate(
        body: EvaluateRequest,
        service: TheService,
        submit: Submit,
        response: Response,
        wait: Wait = 0,
    ) -> Any:
        """Score a version on a table that has its inputs and its target."""
        job = await to_thread(
            submit.submit, "evaluate", body, lambda x: x.evaluate(family, body), family
        )
        return await answer_with_job(service, submit.principal, job, wait, response)


def family_routes() -> tuple[list[APIRouter], list[FastRoute]]:
    stable = new_router("models")
    _add_evaluate(stable, None)
    routers = [stable]
    fast = [add_predict(stable, None, [task for x in FAMILIES.values() for task in x.tasks])]
    for family in FAMILIES.values():
        routers.append(router := new_router(family.name))
        _add_train(router, family)
        _add_evaluate(router, family.name)
        fast.append(add_predict(router, family.name, list(family.tasks)))
    return routers, fast
