"""A recommender's lists, clicks and conversions: by version, by kind of list and over time."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from app.db.database import Database
from app.db.schema import list_counts
from app.names import LIVE, NO_VERSION
from app.predictions import shapes
from app.predictions.list_trials import list_trials, sum_counts
from app.predictions.periods import period_length, period_start
from app.predictions.state import DAY
from app.registry.records import alias_numbers, find_model
from models.arrays import Array
from models.insight.rates import find_rates
from models.tables.columns import Names
from models.tasks.recommend.kinds import KINDS

_TABLE = list_counts.c


def report(database: Database, model: str, query: shapes.PerformanceQuery) -> bytes:
    if query.by is not None:
        Names(["kind"]).require(query.by)
    today = time.time_ns() // DAY
    with database.snapshot() as connection:
        model_id = find_model(connection, model).id
        which = [_TABLE.model_id == model_id, _TABLE.day.between(today - query.days, today)]
        which += [_TABLE.version == query.version] if query.version else []
        always = query.version or alias_numbers(connection, model_id).get(LIVE, NO_VERSION)
        answer = shapes.ListPerformance(
            model=model,
            days=query.days,
            versions=list(_versions(connection, which, always, query.by is not None)),
            periods=list(_periods(connection, which, today)),
            comparisons=list(list_trials(connection, model_id)),
        )
    return answer.model_dump_json().encode()


def _figures(counts: Array) -> dict[str, object]:
    totals = zip(("lists", "clicks", "conversions"), counts.sum(0).tolist(), strict=True)
    metrics, intervals = find_rates(counts)
    return dict(totals, metrics=metrics, intervals=intervals)


def _versions(
    connection: sa.Connection, which: Sequence[Any], always: int, with_groups: bool
) -> Iterator[shapes.ListVersion]:
    found = sum_counts(connection, which, _TABLE.version)
    by_kind = sum_counts(connection, which, _TABLE.version, _TABLE.kind) if with_groups else {}
    for number in sorted({always, *(x for (x,) in found)}, reverse=True):
        groups = [
            shapes.ListGroup(**_figures(by_kind[number, place]), value=kind)
            for place, kind in enumerate(KINDS)
            if (number, place) in by_kind
        ]
        figures = _figures(found[number,]) | {"groups": groups if with_groups else None}
        yield shapes.ListVersion(**figures, version=number or None)


def _periods(
    connection: sa.Connection, which: Sequence[Any], today: int
) -> Iterator[shapes.ListPeriod]:
    first = connection.scalar(sa.select(sa.func.min(_TABLE.day)).where(*which)) or today
    length = period_length(today - first + 1)
    found = sum_counts(
        connection, which, ((today - _TABLE.day) // length).label("age"), _TABLE.version
    )
    for age, number in sorted(found, key=lambda x: (-x[0], x[1])):
        start, figures = period_start(today, age, length), _figures(found[age, number])
        yield shapes.ListPeriod(**figures, start=start, days=length, version=number or None)
