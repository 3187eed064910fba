"""Put the API together."""

import asyncio
import gc
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from multiprocessing.connection import Connection
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from app.access.rates import Rates
from app.api import datasets, feedback, health, insight, jobs, keys, lists, models, problems
from app.api.families import family_routes
from app.api.fast import FastLane
from app.db.database import Database
from app.errors import explain
from app.jobs.queue import Producer
from app.names import LIVE
from app.recommend.activity import Activities
from app.service import Service
from app.serving.directory import POLL_SECONDS, Directory
from app.settings import Settings
from models.tables import images

_ABANDONED_UPLOAD_SECONDS = 3600


def create_application(settings: Settings, doorbell: Connection | None = None) -> ASGIApp:
    images.LIMITS.pixels = settings.max_image_pixels
    database = Database(settings)
    directory = Directory(database, settings.model_cache_size)
    service = Service(
        settings, database, Producer(database, doorbell), directory, Activities(database), Rates()
    )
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
        responses={"4XX": _PROBLEM, "5XX": _PROBLEM},
    )
    api.state.service, api.state.warm = service, False
    family_routers, fast_routes = family_routes()
    for router in (
        datasets.router,
        jobs.router,
        models.router,
        *family_routers,
        insight.router,
        lists.router,
        feedback.router,
        keys.router,
        health.router,
    ):
        api.include_router(router)
    _complete_openapi(api)

    application: ASGIApp = FastLane(api, service, fast_routes + lists.fast_routes)
    if settings.cors_origins:
        application = CORSMiddleware(
            application,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "Content-Type"],
        )
    return application


_PROBLEM = {
    "description": "A problem document.",
    "content": {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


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
    _remove_abandoned_uploads(service.settings)
    await service.directory.refresh()
    tasks = [asyncio.create_task(_warm_up(api)), asyncio.create_task(_follow(service))]
    yield
    for task in tasks:
        task.cancel()


async def _warm_up(api: FastAPI) -> None:
    directory: Directory = api.state.service.directory
    for model in list(directory.models.values()):
        if directory.predictors.has_room:
            await directory.preload(model.versions[LIVE])
    # What is loaded by now lasts, and the collector need not walk it during requests.
    gc.freeze()
    api.state.warm = True


async def _follow(service: Service) -> None:
    while True:
        await asyncio.sleep(POLL_SECONDS)
        try:
            await service.directory.refresh()
            await service.activities.refresh()
        except Exception as error:
            explain(error)
            await asyncio.sleep(1)


def _remove_abandoned_uploads(settings: Settings) -> None:
    for path in settings.scratch_dir.iterdir():
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - _ABANDONED_UPLOAD_SECONDS:
                path.unlink()
