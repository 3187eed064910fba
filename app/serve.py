"""`fitserve serve`: start the API processes and the worker, and replace any that dies."""

import asyncio
import gc
import multiprocessing
import os
import socket
import sys
import threading
import time
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, cast

from app.access import sign_in
from app.db.database import Database
from app.errors import StartupError, logger
from app.isolation.oom import reserve_less_if_limited
from app.logs import set_up_logging
from app.operations.metrics_folder import metrics_folder
from app.respawn import keep_running, when_parent_dies
from app.settings import Settings
from app.startup import prepare

_DRAIN_SECONDS = 20


def _run_api(settings: Settings, listener: socket.socket, wakeup_pipe: Connection | None) -> None:
    # Imports leave almost no garbage, and collecting during them takes a tenth of their time.
    gc.disable()
    import uvicorn

    from app.api.application import create_application, create_service
    from app.http import connections

    gc.freeze()
    gc.enable()
    # A request releases the GIL several times, and by default may wait 5 ms to get it back.
    sys.setswitchinterval(0.0005)
    connections.Connection.most_connections = connections.raise_file_limit()
    set_up_logging()
    when_parent_dies(lambda: os._exit(1))
    service = create_service(settings, wakeup_pipe)
    config = uvicorn.Config(
        create_application(service),
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        http=connections.Connection,
        ws="none",
        # Longer than load balancers keep an idle connection, so that they close it first.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )

    class Server(uvicorn.Server):
        async def main_loop(self) -> None:
            # Uvicorn's own ten ticks a second would be half of what an idle process does.
            while not await self.on_tick(0):
                await asyncio.sleep(0.5)
                now = time.monotonic()
                for connection in cast(set[connections.Connection], self.server_state.connections):
                    connection.drop_if_stalled(now, settings.client_timeout_seconds)

        def handle_exit(self, sig: int, frame: Any) -> None:
            # A load balancer needs a moment to see /readyz fail and to send requests elsewhere.
            if not service.draining:
                service.draining = True
                threading.Timer(settings.drain_seconds, super().handle_exit, (sig, frame)).start()

    Server(config).run([listener])


def _run_worker(settings: Settings, listener: socket.socket, wakeup_pipe: Connection) -> None:
    from app.worker import run_worker

    listener.close()
    set_up_logging()
    when_parent_dies(lambda: os._exit(1))
    run_worker(settings, wakeup_pipe)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise StartupError(
            f"Cannot listen on {host}:{port}: {error}. Try another --port."
        ) from None


def serve(settings: Settings, host: str, port: int, api_processes: int, with_worker: bool) -> None:
    reserve_less_if_limited()
    prepare(settings, with_admin_key=True)
    # Requests already run side by side, and the fork servers set their own number.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Imported before the forks, this is held in memory once for the API and the worker.
    import_module("app.worker")
    listener = _listen(host, port)
    wakeup_reader, wakeup_writer = multiprocessing.Pipe(duplex=False)
    os.set_blocking(wakeup_writer.fileno(), False)
    api = partial(_run_api, settings, listener, wakeup_writer if with_worker else None)
    targets = [api] * api_processes
    if with_worker:
        targets.append(partial(_run_worker, settings, listener, wakeup_reader))

    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    logger.info("Serving on %s, with its reference at %s/docs", address, address)
    if settings.admin_key is None and settings.admin_key_file.exists():
        logger.info("The admin key is in %s", settings.admin_key_file)
    # A log may be kept or shipped, so the link goes to a terminal alone.
    if sys.stdout.isatty():
        code = sign_in.new_code(database := Database(settings))
        database.engine.dispose()
        link = f"{address}/#/sign-in/{code}"
        print(f"\nOpen the console, once, within 15 minutes:\n  {link}\n", flush=True)
    with metrics_folder(settings):
        keep_running(targets, listener, settings.drain_seconds + _DRAIN_SECONDS + 5)
