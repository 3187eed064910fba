"""Prometheus metrics. The API processes of one `serve` count into files in one folder."""

import os
from collections import Counter as Tally
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from app.alerts import outbox
from app.alerts.records import all_open
from app.db import space
from app.db.database import Database, count
from app.db.schema import ACTIVE, jobs
from app.operations import metrics_folder, status

_BUCKETS = (0.0002, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10)
_SECONDS = Histogram(
    "fitserve_request_seconds",
    "Requests and their duration. `model` and `version` are set where a version answered.",
    ["route", "status", "model", "version"],
    buckets=_BUCKETS,
)
_ROWS = Counter("fitserve_predicted_rows", "Rows predicted.", ["model", "version"])
_DROPPED = Counter(
    "fitserve_log_dropped_rows", "Rows that a prediction log lacks, by cause.", ["model", "reason"]
)
_REFUSED = Counter("fitserve_refused", "Requests answered with an error, by its code.", ["code"])


class _NullMetric:
    def inc(self, amount: float = 1) -> None:
        pass

    observe = inc


class _Series[Metric: (Counter, Histogram)](dict[tuple[object, ...], Metric | _NullMetric]):
    """A metric's series by their labels. A new one starts only where its file can grow."""

    def __init__(self, metric: Metric) -> None:
        self._metric: Metric = metric

    def __missing__(self, labels: tuple[object, ...]) -> Metric | _NullMetric:
        folder = os.environ.get(metrics_folder.VARIABLE)
        with suppress(OSError):
            if folder is None or metrics_folder.has_room(folder):
                return self.setdefault(labels, self._metric.labels(*labels))
        return _NullMetric()


_timers, _rows, _refusals = _Series(_SECONDS), _Series(_ROWS), _Series(_REFUSED)
_drops = _Series(_DROPPED)


def request_timer(
    route: str, status: int, model: str, version: int | None
) -> Histogram | _NullMetric:
    return _timers[route, status, model, version or ""]


def row_counter(model: str, version: int) -> Counter | _NullMetric:
    return _rows[model, version]


def count_dropped(model: str, reason: str, rows: int) -> None:
    _drops[model, reason].inc(rows)


def count_refusal(code: str) -> None:
    _refusals[(code,)].inc()


def _gauge(name: str, text: str, label: str, values: Mapping[str, int]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"fitserve_{name}", text, labels=[label])
    for label_value, value in values.items():
        gauge.add_metric([label_value], value)
    return gauge


def _work(database: Database, connection: sa.Connection) -> Iterator[GaugeMetricFamily]:
    states = connection.execute(sa.select(jobs.c.state, sa.func.count()).group_by(jobs.c.state))
    counts = dict.fromkeys(ACTIVE, 0) | {x[0]: x[1] for x in states}
    yield _gauge("jobs", "Jobs by state.", "state", counts)
    living = count(connection, database.living_workers())
    yield GaugeMetricFamily("fitserve_workers", "Workers that are alive.", living)
    tally = Tally(status.schedule_states(connection).values())
    by_state = {state: tally[state] for state in status.SCHEDULE_STATES}
    yield _gauge("schedules", "Schedules by state.", "state", by_state)


def _alerts(connection: sa.Connection) -> Iterator[GaugeMetricFamily]:
    gauge = GaugeMetricFamily("fitserve_open_alerts", "Open alerts.", labels=["model", "kind"])
    for alert in all_open(connection):
        gauge.add_metric([alert.model, alert.kind], 1)
    yield gauge
    given_up = [message.due is None for message in outbox.undelivered(connection)]
    by_state = {"waiting": given_up.count(False), "given_up": given_up.count(True)}
    yield _gauge("undelivered_webhooks", "Messages that the webhook lacks.", "state", by_state)


def _storage(database: Database, connection: sa.Connection) -> Iterator[GaugeMetricFamily]:
    yield _gauge("stored_bytes", "Stored bytes by kind.", "kind", status.bytes_by_kind(connection))
    usage = space.usage(database, connection)
    yield GaugeMetricFamily("fitserve_database_bytes", "The database's size on disk.", usage.size)
    yield GaugeMetricFamily(
        "fitserve_database_reclaimable_bytes", "What a vacuum would give back.", usage.reclaimable
    )
    labels = ["key_id", "name"]
    used = GaugeMetricFamily("fitserve_key_stored_bytes", "Stored bytes by key.", labels=labels)
    quotas = GaugeMetricFamily("fitserve_key_quota_bytes", "Each key's quota.", labels=labels)
    for key in status.storage_by_key(connection):
        used.add_metric([key.id, key.name], int(key.used))
        if key.quota is not None:
            quotas.add_metric([key.id, key.name], key.quota)
    yield from (used, quotas)


class _Gauges:
    """Those from the database are the same on every machine, so take their maximum, not the sum."""

    def __init__(self, database: Database, data_dir: Path) -> None:
        self._database, self._data_dir = database, data_dir

    def collect(self) -> Iterable[Any]:
        database, stored = self._database, []
        with suppress(sa.exc.SQLAlchemyError), database.read() as connection:
            stored = [
                *_work(database, connection),
                *_alerts(connection),
                *_storage(database, connection),
            ]
        yield GaugeMetricFamily(
            "fitserve_database_up", "Whether the database answers.", bool(stored)
        )
        free = space.free_bytes(database, self._data_dir)
        yield _gauge("disk_free_bytes", "Free space on this machine's disks.", "disk", free)
        yield from stored


def exposition(database: Database, data_dir: Path) -> bytes:
    registry = CollectorRegistry()
    MultiProcessCollector(registry, os.environ[metrics_folder.VARIABLE])  # type: ignore[no-untyped-call]
    registry.register(_Gauges(database, data_dir))
    return generate_latest(registry)
