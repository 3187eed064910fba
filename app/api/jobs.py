"""Follow and cancel jobs."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Annotated

import orjson
from fastapi import BackgroundTasks, Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from app.access.principal import Principal
from app.api.files import BINARY, attachment_headers
from app.db import blobs
from app.db.paging import Page
from app.db.schema import ACTIVE
from app.http.disconnect import while_connected
from app.http.guard import Caller, CurrentService, needs, new_router
from app.jobs import records
from app.jobs.records import Job, JobFilter
from app.names import Name
from app.service import Service

router = new_router("jobs")
_WAIT = "Hold the answer until the job ends, up to so many seconds."
Wait = Annotated[float, Query(ge=0, le=86_400, description=_WAIT)]
_KEEP_ALIVE_SECONDS = 15


async def _wait_for(service: Service, caller: Principal, job: Job, seconds: float) -> Job:
    started = time.monotonic()
    while job.state in ACTIVE and not service.draining:
        if (waited := (asked_at := time.monotonic()) - started) >= seconds:
            break
        # Short jobs are answered promptly, and long ones cost few queries.
        await asyncio.sleep(min(0.004 + waited / 30, 0.25, seconds - waited))
        is_last = time.monotonic() - started >= seconds or service.draining
        if is_last or job.id not in await service.active_jobs.ids(asked_at):
            job = await asyncio.to_thread(records.get, service.database, job.id, caller)
    if job.state == "succeeded":
        # Whoever sees the job succeed can use what it made.
        await service.directory.refresh()
    return job


async def answer_with_job(request: Request, job: Job, wait: float, response: Response) -> object:
    service, caller = request.app.state.service, request.state.principal
    job = await while_connected(request.receive, _wait_for(service, caller, job, wait))
    response.status_code = 202 if job.state in ACTIVE else 200
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job.model_dump()


@router.get("/jobs", openapi_extra=needs("train"))
def list_jobs(
    service: CurrentService, caller: Caller, wanted: Annotated[JobFilter, Query()]
) -> Page[Job]:
    return records.page(service.database, caller, wanted)


@router.get("/jobs/{id}", openapi_extra=needs("train"))
async def get_job(
    service: CurrentService, caller: Caller, request: Request, id: Name, wait: Wait = 0
) -> Job:
    job = await asyncio.to_thread(records.get, service.database, id, caller)
    return await while_connected(request.receive, _wait_for(service, caller, job, wait))


@router.post("/jobs/{id}/cancel", openapi_extra=needs("train"))
def cancel_job(service: CurrentService, caller: Caller, id: Name) -> Job:
    return records.cancel(service.database, id, caller)


@router.delete("/jobs/{id}", status_code=204, openapi_extra=needs("admin"))
def delete_job(service: CurrentService, caller: Caller, id: Name, later: BackgroundTasks) -> None:
    """Delete an ended job with its events and its output. What it trained stays."""
    records.delete(service.database, id, caller)
    later.add_task(blobs.sweep, service.database)


_OUTPUT_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}


@router.get(
    "/jobs/{id}/output",
    response_class=StreamingResponse,
    responses={200: {"content": {x: {"schema": BINARY} for x in _OUTPUT_TYPES.values()}}},
    openapi_extra=needs("train"),
)
def download_output(service: CurrentService, caller: Caller, id: Name) -> StreamingResponse:
    """The file that a scoring or lists job wrote."""
    job = records.with_output(service.database, id, caller)
    kind = job.request["format"]
    headers = attachment_headers(f"{job.model}-{job.id}.{kind}")
    headers["Content-Length"] = str(job.result["bytes"])
    parts = blobs.read_parts(service.database, job.blob_id)
    return StreamingResponse(parts, 200, headers, _OUTPUT_TYPES[kind])


_EVENTS_TYPE = "text/event-stream"
_EVENT = {"type": "object", "properties": {x: {"type": "string"} for x in ("id", "event", "data")}}


@router.get(
    "/jobs/{id}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {_EVENTS_TYPE: {"schema": _EVENT}}}},
    openapi_extra=needs("train"),
)
async def job_events(
    service: CurrentService,
    caller: Caller,
    id: Name,
    last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0,
) -> StreamingResponse:
    """Server-sent events: `progress` with the losses from the start on, then `end` with the job."""

    async def events(job: Job, position: int) -> AsyncIterator[bytes]:
        last_sent = time.monotonic()
        while True:
            job = await _wait_for(service, caller, job, 0.01)
            found = await asyncio.to_thread(records.events_after, service.database, id, position)
            for position, data in found:
                yield b"id: %d\nevent: progress\ndata: %b\n\n" % (position, orjson.dumps(data))
            if job.state not in ACTIVE:
                yield b"event: end\ndata: %b\n\n" % job.model_dump_json().encode()
                return
            if service.draining:
                # The client connects again, to a process that stays.
                return
            if time.monotonic() - last_sent > _KEEP_ALIVE_SECONDS:
                last_sent = time.monotonic()
                yield b": waiting\n\n"
            await asyncio.sleep(0.1)

    first = await asyncio.to_thread(records.get, service.database, id, caller)
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(events(first, last_event_id), 200, headers, _EVENTS_TYPE)
