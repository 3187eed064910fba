"""The commands' client of a running service."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import httpx
import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from app.settings import Settings

REFUSED, NO_SERVICE, NO_KEY = 1, 3, 4


def fail(message: str, code: int = REFUSED) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(code)


def _key(settings: Settings) -> str:
    if given := settings.key or settings.admin_key:
        return given.get_secret_value()
    # This machine's admin key is never sent to another.
    is_local = httpx.URL(settings.url).host in ("127.0.0.1", "localhost", "::1")
    if is_local and settings.admin_key_file.exists():
        return settings.admin_key_file.read_text().strip()
    fail("Set FITSERVE_KEY, or start a service here with `fitserve serve`.", NO_KEY)


class Remote:
    def __init__(self) -> None:
        settings = Settings()
        self.url = settings.url.rstrip("/")
        headers = {"Authorization": f"Bearer {_key(settings)}"}
        timeout = httpx.Timeout(None, connect=5)
        self._http = httpx.Client(base_url=f"{self.url}/v1", headers=headers, timeout=timeout)

    @contextmanager
    def _answer(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                if not response.is_success:
                    response.read()
                    is_ours = "problem+json" in response.headers.get("content-type", "")
                    other = f"{self.url} answered {response.status_code}."
                    detail = response.json()["detail"] if is_ours else other
                    fail(detail, NO_KEY if response.status_code in (401, 403) else REFUSED)
                yield response
        except httpx.TransportError as error:
            remedy = "Run `fitserve serve`, or set FITSERVE_URL."
            fail(f"No answer from {self.url} ({error}). {remedy}", NO_SERVICE)

    def call(self, method: str, path: str, **options: Any) -> Any:
        with self._answer(method, path, **options) as response:
            return response.json() if response.read() else None

    def items(self, path: str, **params: Any) -> list[Any]:
        page = self.call("GET", path, params=params)
        rest = self.items(path, **params | {"cursor": page["next"]}) if page["next"] else []
        return [*page["items"], *rest]

    def upload(self, file: Path, name: str, options: list[tuple[str, str]]) -> Any:
        with _progress() as bar, bar.open(file, "rb", description="Uploading") as content:
            pieces = iter(lambda: content.read(2**20), b"")
            params = [("name", name), *options]
            dataset = self.call("POST", "datasets", params=params, content=pieces)
        for warning in dataset["warnings"]:
            typer.echo(f"{file.name}: {warning}", err=True)
        return dataset

    def run(self, path: str, body: dict[str, Any]) -> Any:
        """Submit a job and wait for it. Ctrl-C cancels it."""
        job = self.call("POST", path, json=body)
        with _progress() as bar:
            task = bar.add_task("Waiting", total=1)
            try:
                while job["state"] in ("queued", "running"):
                    stage = (job["stage"] or job["state"]).capitalize()
                    bar.update(task, completed=job["progress"], description=stage)
                    job = self.call("GET", f"jobs/{job['id']}", params={"wait": 0.25})
            except KeyboardInterrupt:
                self.call("POST", f"jobs/{job['id']}/cancel")
                raise
        if job["state"] != "succeeded":
            fail(job["error"]["detail"] if job["error"] else "The job was cancelled.")
        return job

    def download(self, path: str) -> Iterator[bytes]:
        with self._answer("GET", path) as response:
            yield from response.iter_bytes()

    def discard(self, path: str) -> None:
        """Remove what a command needed only for a moment, if the key may."""
        with suppress(httpx.TransportError):
            self._http.delete(path)


def _progress() -> Progress:
    columns = TextColumn("{task.description:<18}"), BarColumn(), TaskProgressColumn()
    console = Console(stderr=True)
    return Progress(*columns, console=console, transient=True, disable=not os.isatty(2))
