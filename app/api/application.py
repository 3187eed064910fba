"""Build the ASGI application: routers, middleware and the background tasks."""

import asyncio
import gc
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from multiprocessing.connection import Connection
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from app import scratch
from app.access.rates import RateLimiter
from app.api import (
    alerts,
    datasets,
    drift,
    feedback,
    health,
    jobs,
    keys,
    lists,
    models,
    predictions,
    rules,
    schedules,
    transfer,
)
from app.api.predict import add_predict
from app.api.submit import add_job_route
from app.console import mount_console
from app.db.database import Database
from app.errors import to_service_error
from app.http import problems
from app.http.fast import FastPath, FastRoute
from app.http.guard import new_router
from app.isolation.launcher import ParserLauncher
from app.isolation.pool import ParserPool
from app.jobs.active import ActiveJobs
from app.jobs.kinds import KINDS
from app.jobs.queue.durable import Producer
from app.names import LIVE
from app.operations.metrics import count_dropped
from app.predictions.buffer import LogBuffer
from app.protocols import inference, mlflow
from app.recommend.activity import Recommenders
from app.recommend.list_counts import ServedLists
from app.registry.networks import use_networks
from app.service import Service
from app.serving.directory import POLL_SECONDS, ModelDirectory
from app.serving.drift import flush as flush_drift
from app.settings import Settings
from models.catalog import FAMILIES
from models.tables.files import LIMITS

_DRIFT_SECONDS = _TIDY_SECONDS = 10
_LIST_SECONDS = 2
#: What parser processes have imported from their start.
_READERS = (
    *("app.datasets.parsing", "app.datasets.ingest", "app.recommend.erasure"),
    *("app.serving.tables", "app.protocols.invocation", "app.protocols.inference_request"),
)


def create_service(settings: Settings, wakeup_pipe: Connection | None) -> Service:
    LIMITS.set(settings.max_image_pixels, settings.max_audio_seconds)
    database = Database(settings)
    use_networks(database, settings)
    directory = ModelDirectory(database, settings.model_cache_size)
    queue, recommenders = Producer(database, wakeup_pipe), Recommenders(database, directory)
    launcher = ParserLauncher(settings, _READERS)
    parsers = ParserPool(launcher), ParserPool(launcher)
    active, log = ActiveJobs(database), LogBuffer(database, settings.log_buffer_size, count_dropped)
    served = ServedLists(database, directory.token_secret)
    return Service(
        settings,
        database,
        queue,
        directory,
        recommenders,
        RateLimiter(),
        *parsers,
        active,
        log,
        served,
    )


def create_application(service: Service) -> ASGIApp:
    api, fast_routes = _create_api()
    api.state.service = service
    application: ASGIApp = FastPath(api, service, fast_routes)
    if origins := service.settings.cors_origins:
        application = CORSMiddleware(
            application,
            allow_origins=origins,
            allow_methods=["*"],
            # The origins are what is trusted, and a list of headers would fall behind the routes.
            allow_headers=["*"],
            expose_headers=["*"],
        )
    return application


def openapi_document() -> dict[str, Any]:
    """What `/openapi.json` answers, without a service."""
    return _create_api()[0].openapi()


def _create_api() -> tuple[FastAPI, list[FastRoute]]:
    api = FastAPIOffline(
        title="fitserve",
        summary="Train and serve models over REST.",
        version=version("fitserve"),
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        lifespan=_lifespan,
        exception_handlers={HTTPException: problems.handle},
    )
    family_routers, fast_routes = _model_routes()
    modules = (
        *(datasets, jobs, models, lists, feedback, transfer, schedules, drift),
        *(inference, mlflow, keys, health, predictions, alerts, rules),
    )
    for router in (*(x.router for x in modules), keys.sessions, *family_routers):
        api.include_router(router)
    mount_console(api)
    _complete_openapi(api)

    for part in (lists, feedback, inference, mlflow):
        fast_routes += part.fast_routes
    return api, fast_routes


def _model_routes() -> tuple[list[APIRouter], list[FastRoute]]:
    """Jobs and predictions: for a model of any family, and under each family's name."""
    routers = [new_router("models")]
    for name, kind in KINDS.items():
        if kind.request:
            add_job_route(routers[0], name)
    fast = [add_predict(routers[0], None, [task for x in FAMILIES.values() for task in x.tasks])]
    for family in FAMILIES.values():
        routers.append(router := new_router(family.name))
        add_job_route(router, "train", family)
        add_job_route(router, "evaluate", family)
        fast.append(add_predict(router, family.name, list(family.tasks)))
    return routers, fast


def _complete_openapi(api: FastAPI) -> None:
    generate = api.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        components = document["components"]
        components["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
        components["schemas"]["Problem"] = problems.Problem.model_json_schema(mode="serialization")
        return document

    api.openapi = openapi  # type: ignore[method-assign]


@asynccontextmanager
async def _lifespan(api: FastAPI) -> AsyncIterator[None]:
    service: Service = api.state.service
    scratch.sweep(service.settings.scratch_dir)
    await service.directory.refresh()

    async def refresh() -> None:
        await service.directory.refresh()
        await service.recommenders.refresh()

    async def flush_drift_counts() -> None:
        if samplers := service.directory.predictors.samplers():
            await asyncio.to_thread(flush_drift, service.database, samplers)

    def tidy() -> None:
        scratch.sweep(service.settings.scratch_dir)
        service.uploads.retire_idle()
        service.bodies.retire_idle()
        _preload_log_modules(service)

    polls = (
        _repeat(refresh, POLL_SECONDS),
        _repeat(flush_drift_counts, _DRIFT_SECONDS),
        _repeat(lambda: asyncio.to_thread(service.lists.try_flush), _LIST_SECONDS),
        _repeat(lambda: asyncio.to_thread(tidy), _TIDY_SECONDS),
    )
    tasks = list(map(asyncio.create_task, (_warm_up(service), *polls)))
    yield
    for task in tasks:
        task.cancel()
    with suppress(Exception):
        await flush_drift_counts()
    await asyncio.to_thread(service.log.try_flush)
    await asyncio.to_thread(service.lists.try_flush)


def _preload_log_modules(service: Service) -> None:
    """Have the parsers import this ahead, as that takes longer than a performance report."""
    if any(model.log for model in service.directory.models.values()):
        service.uploads.preload("app.predictions.performance")


async def _warm_up(service: Service) -> None:
    directory = service.directory
    for model in list(directory.models.values()):
        if directory.predictors.has_room:
            await directory.preload(model.versions[LIVE])
    _preload_log_modules(service)
    # What is loaded by now lasts, and the collector need not walk it during requests.
    gc.freeze()
    service.warm = True


async def _repeat(task: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        await asyncio.sleep(seconds)
        try:
            await task()
        except Exception as error:
            to_service_error(error)  # Logs an outage or an unexpected error.
            await asyncio.sleep(1)
