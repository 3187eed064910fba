"""Submitting jobs and following them."""

import asyncio
import time
from contextlib import suppress
from typing import IO, Any

from fitserve.connection import Connection, FilePath, is_transient, warn
from fitserve.errors import FitserveError, JobCancelled, JobFailed
from fitserve.results import Job, id_of

type JobId = Job | str
#: A job outlives a restart of the service, so its caller waits for that too.
_OUTAGE_SECONDS = 120


class Jobs(Connection):
    async def jobs(self, /, limit: int | None = 100, **filters: Any) -> list[Job]:
        """Newest first. Filters: `model`, `state`, `kind` and `version`."""
        return list(map(Job, await self._all("GET jobs", limit, **filters)))

    async def job(self, job: JobId) -> Job:
        """The job as it is now."""
        return Job(await self._call("GET jobs/{id}", id=id_of(job)))

    async def wait(self, job: JobId) -> Job:
        """Follow a job to its end. Raises `JobFailed` unless it succeeds."""
        try:
            ended = await self._follow(id_of(job))
        finally:
            if self._progress:
                self._progress(None, 1)
        if ended.state != "succeeded":
            cause = ended.error or {"code": "cancelled", "detail": "The job was cancelled."}
            error = (JobFailed if ended.state == "failed" else JobCancelled)(**cause)
            error.job = ended
            raise error
        warn((ended.result or {}).get("warnings", ()))
        return ended

    async def cancel(self, job: JobId) -> Job:
        return Job(await self._call("POST jobs/{id}/cancel", id=id_of(job)))

    async def download(self, job: JobId, to: FilePath | IO[bytes]) -> None:
        """Save the file that a scoring or lists job wrote."""
        await self._download("GET jobs/{id}/output", to, id=id_of(job))

    async def delete_job(self, job: JobId) -> None:
        await self._call("DELETE jobs/{id}", id=id_of(job))

    async def _follow(self, id: str) -> Job:
        answered_at, seconds = time.monotonic(), 0.25 if self._progress else 20
        while True:
            try:
                job = Job(await self._call("GET jobs/{id}", id=id, wait=seconds))
            except FitserveError as error:
                if not is_transient(error) or time.monotonic() - answered_at > _OUTAGE_SECONDS:
                    error.add_note(f"The job may still run. Follow it with `wait({id!r})`.")
                    raise
                await self._transport.sleep(1)
                continue
            if not job.is_active:
                return job
            if self._progress:
                self._progress(job.stage or job.state, job.progress)
            # A service that is stopping answers at once.
            await self._transport.sleep(max(0, answered_at + 0.2 - time.monotonic()))
            answered_at = time.monotonic()

    async def _run(self, route: str, body: dict[str, Any], /, **params: Any) -> Job:
        """Submit a job and wait for it. An interrupt cancels it."""
        job = Job(await self._call_idempotent(route, body, **params))
        try:
            return await self.wait(job)
        except KeyboardInterrupt, asyncio.CancelledError:
            with suppress(FitserveError):
                await self.cancel(job)
            raise
