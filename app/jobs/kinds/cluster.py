"""Work on an external dataset by the Dask cluster that the settings name."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from app.datasets.tables import StoredTable
from app.errors import ServiceError
from app.settings import Settings


def uses_cluster(settings: Settings, table: StoredTable) -> bool:
    return settings.dask_scheduler is not None and bool(table.pieces) and not table.hides_rows


@contextmanager
def connected(settings: Settings) -> Iterator[Any]:
    try:
        distributed = import_module("distributed")
        client = distributed.Client(settings.dask_scheduler, timeout=30)
    except ImportError:
        raise ServiceError(
            "cluster_unavailable", "Install fitserve's `dask` extra on the workers."
        ) from None
    except OSError as error:
        raise ServiceError(
            "cluster_unavailable", f"The Dask scheduler does not answer: {error}"
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
            yield client
        except (TimeoutError, distributed.KilledWorker) as error:
            raise ServiceError(
                "cluster_unavailable", f"The Dask cluster lacks or lost workers: {error}"
            ) from None


def in_order[Result](
    client: Any, task: Callable[..., Result], arguments: list[Any], shared: Any
) -> Iterator[Result]:
    """Only a few results wait at any time, so memory stays flat."""
    (shared,), running = client.scatter([shared], hash=False), deque[Any]()
    window = 2 * sum(client.nthreads().values())
    for argument in arguments:
        running.append(client.submit(task, argument, shared, pure=False))
        if len(running) >= window:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
