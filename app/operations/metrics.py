"""Prometheus metrics. The API processes of one `serve` count into files in one folder."""

import os
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from app.db.database import Database, count
from app.db.schema import ACTIVE, jobs

_BUCKETS = (0.0002, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10)
_SECONDS = Histogram(
    "fitserve_request_seconds",
    "Requests and their duration. `model` and `version` are set where a version answered.",
    ["route", "status", "model", "version"],
    buckets=_BUCKETS,
)
_ROWS = Counter("fitserve_predicted_rows", "Rows predicted.", ["model", "version"])


@lru_cache(maxsize=20_000)
def request_timer(route: str, status: int, model: str, version: int | None) -> Histogram:
    return _SECONDS.labels(route, status, model, version or "")


@lru_cache(maxsize=20_000)
def row_counter(model: str, version: int) -> Counter:
    return _ROWS.labels(model, version)


class _FromDatabase:
    """The same on every machine, so take the maximum over instances, not the sum."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[Any]:
        states = sa.select(jobs.c.state, sa.func.count()).group_by(jobs.c.state)
        try:
            with self._database.read() as connection:
                counts = dict.fromkeys(ACTIVE, 0) | {x[0]: x[1] for x in connection.execute(states)}
                living = count(connection, self._database.living_workers())
        except sa.exc.SQLAlchemyError:
            living = None
        is_up = living is not None
        yield GaugeMetricFamily("fitserve_database_up", "Whether the database answers.", is_up)
        if living is not None:
            by_state = GaugeMetricFamily("fitserve_jobs", "Jobs by state.", labels=["state"])
            for state, number in counts.items():
                by_state.add_metric([state], number)
            yield by_state
            yield GaugeMetricFamily("fitserve_workers", "Workers that are alive.", living)


def exposition(database: Database) -> bytes:
    registry = CollectorRegistry()
    MultiProcessCollector(registry, os.environ["PROMETHEUS_MULTIPROC_DIR"])  # type: ignore[no-untyped-call]
    registry.register(_FromDatabase(database))
    return generate_latest(registry)
