"""The prediction log: its rows, their outcomes, and the performance that follows."""

from asyncio import to_thread
from functools import partial
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import Field

from app import scratch
from app.api.files import FILE_CONTENT, form_type_of
from app.datasets.options import ReadOptions
from app.db.paging import Page
from app.errors import Conflict, Invalid
from app.http.bodies import save_body
from app.http.disconnect import while_connected
from app.http.guard import Caller, CurrentService, needs, new_router
from app.isolation.caps import STORED_BYTES
from app.isolation.parser import call_with_database
from app.names import Name
from app.predictions import list_performance, shapes, state
from app.registry.records import find_model
from app.service import Service
from models.shapes import Strict
from models.tasks.recommend.recommender import RECOMMENDATION
from models.tasks.tabular.predictor import TabularPredictor

router = new_router("predictions", "/v1/models/{model}")
_JSON_OUTCOMES = {"application/json": {"schema": shapes.OUTCOMES_SCHEMA}}


class Deletion(Strict):
    key: list[Annotated[str, Field(max_length=1_000)]] = []
    """Repeat it for several."""
    all: bool = False
    """Every row and outcome."""


def _find_log(service: Service, model: str) -> Any:
    with service.database.read() as connection:
        return state.find_log(connection, model)


def _is_recommender(service: Service, model: str) -> bool:
    with service.database.read() as connection:
        return bool(find_model(connection, model).task == RECOMMENDATION.name)


async def _in_parser(request: Request, function: str, *arguments: object, size: int = 0) -> Any:
    """Flush this process's log buffer first, so that a caller sees its own predictions."""
    service: Service = request.app.state.service
    await to_thread(service.log.try_flush)
    work = partial(call_with_database, f"app.predictions.{function}", *arguments)
    running = service.uploads.run(work, size, f"{request.state.principal.key_id} log")
    return await while_connected(request.receive, running)


@router.post(
    "/outcomes",
    openapi_extra=needs(
        "engage", requestBody={"required": True, "content": _JSON_OUTCOMES | FILE_CONTENT}
    ),
)
async def add_outcomes(
    service: CurrentService,
    caller: Caller,
    request: Request,
    model: Name,
    options: Annotated[ReadOptions, Query()],
) -> shapes.OutcomesAccepted:
    """What really happened to predicted rows, as JSON or as any file that an upload takes."""
    options.type_options()  # Faulty options are refused before the file is read.
    log = await to_thread(_find_log, service, model)
    _, live = await service.directory.find(model)
    predictor = (await service.directory.predictors.get(live)).predictor
    if not isinstance(predictor, TabularPredictor) or not predictor.head.signature().get("target"):
        raise Conflict("task_mismatch", f"The model '{model}' has no target, and so no outcomes.")
    settings, form_type = service.settings, form_type_of(request)
    file = shapes.OutcomeFile(log.model_id, log.key, log.key_id, predictor.head, options, form_type)
    with scratch.owned_folder(settings.scratch_dir, "outcomes-") as folder:
        size = await save_body(request, settings, path := folder / "body")
        work = partial(call_with_database, "app.predictions.outcomes:store", settings, file, path)
        storing = service.uploads.run(work, size, f"{caller.key_id} outcomes")
        accepted: shapes.OutcomesAccepted = await while_connected(request.receive, storing)
    return accepted


@router.get(
    "/performance",
    response_model=shapes.Performance | shapes.ListPerformance,
    openapi_extra=needs("train"),
)
async def get_performance(
    service: CurrentService,
    request: Request,
    model: Name,
    query: Annotated[shapes.PerformanceQuery, Query()],
) -> Response:
    """Each version's metrics on the outcomes so far, beside what its report promised.

    For a recommender: each version's lists, clicks and conversions.
    """
    if await to_thread(_is_recommender, service, model):
        await to_thread(service.lists.try_flush)
        answer = await to_thread(list_performance.report, service.database, model, query)
    else:
        answer = await _in_parser(request, "performance:report", model, query)
    return Response(answer, media_type="application/json")


@router.get("/log", response_model=Page[shapes.LoggedRow], openapi_extra=needs("train"))
async def list_logged_rows(
    request: Request, model: Name, query: Annotated[shapes.LogQuery, Query()]
) -> Response:
    answer = await _in_parser(request, "rows:page", model, query)
    return Response(answer, media_type="application/json")


@router.delete("/log", status_code=204, openapi_extra=needs("admin"))
async def delete_logged_rows(
    service: CurrentService, request: Request, model: Name, wanted: Annotated[Deletion, Query()]
) -> None:
    """The rows and outcomes of some keys. Datasets that were made from the log keep theirs."""
    keys = list(filter(None, map(str.strip, wanted.key)))
    if bool(keys) == wanted.all:
        raise Invalid("invalid_request", "Name the rows to delete with `key`, or send `all=true`.")
    model_id = (await to_thread(_find_log, service, model)).model_id
    await _in_parser(request, "upkeep:delete_keys", model_id, keys or None, size=STORED_BYTES)
