"""Each version's live metrics beside its report's: overall, over time and by a field."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from app.db.database import Database
from app.db.schema import logs
from app.names import LIVE
from app.predictions import shapes
from app.predictions.blocks import Block, Log, open_log
from app.predictions.frames import FIELD
from app.predictions.periods import period_length, period_start
from app.predictions.samples import Sample, Samples
from app.predictions.state import DAY, LOG_IS_OFF
from app.predictions.trials import judge_trials
from app.predictions.upkeep import catch_up
from app.registry.records import alias_numbers, find_model
from models.errors import InputError, quote
from models.insight.decay import (
    FEWEST_ROWS,
    LATEST_ROWS,
    LabelledPredictions,
    ReportedMetrics,
    find_decay,
    judged_metrics,
)
from models.insight.groups import group_rows
from models.tables.columns import Names

#: The rows that are measured, of all versions together and of each at least.
_MOST_ROWS, _FEWEST_SAMPLED = 100_000, 2_000
_MOST_BROKEN_DOWN = 4


def report(database: Database, model: str, query: shapes.PerformanceQuery) -> bytes:
    with database.read() as connection:
        model_id = find_model(connection, model).id
        stored = connection.execute(logs.select().filter_by(model_id=model_id)).first()
    catch_up(database, model_id)
    with open_log(database, model_id) as log:
        metrics = VersionMetrics(log, query)
        numbers = [query.version] if query.version else metrics.versions()
        answer = shapes.Performance(
            model=model,
            days=query.days,
            versions=[metrics.of_version(x) for x in numbers],
            periods=sorted(
                (x for number in numbers for x in metrics.periods(number)),
                key=lambda x: (x.start, x.version),
            ),
            comparisons=list(judge_trials(log, metrics.samples)),
            log=shapes.LogCounts(
                rows=_rows([x for x in log.blocks("prediction") if not x.is_shadow]),
                bytes=sum(x.size for x in log.blocks()),
                dropped_rows=stored.dropped if stored else 0,
                pending_outcomes=_rows(log.blocks("pending")),
                waiting_outcomes=_rows(log.blocks("waiting")),
            ),
        )
    if stored is None or not stored.is_on:
        for version in (x for x in answer.versions if x.state == "unknown"):
            version.reason = LOG_IS_OFF.format(model)
        for trial in (x for x in answer.comparisons if x.verdict == "undecided"):
            trial.detail = LOG_IS_OFF.format(model)
    return answer.model_dump_json().encode()


def _rows(blocks: Sequence[Block]) -> int:
    return sum(x.rows for x in blocks)


def _figures(measured: LabelledPredictions, rows: int) -> dict[str, object]:
    return {"rows": rows, "metrics": measured.metrics, "intervals": measured.intervals}


class VersionMetrics:
    """Measures versions on samples of their labelled rows, within one query's days."""

    def __init__(self, log: Log, query: shapes.PerformanceQuery) -> None:
        self._today = time.time_ns() // DAY
        self._field = query.by
        if query.by is not None and (fields := log.fields()):
            self._field = Names(fields).require(query.by)
        self.samples = Samples(log, self._field)
        self._logged: dict[int, list[Block]] = defaultdict(list)
        self._labelled: dict[int, list[Block]] = defaultdict(list)
        for block in log.blocks("prediction", "labelled"):
            if block.day >= self._today - query.days and query.version in (None, block.version):
                blocks = self._labelled if block.kind == "labelled" else self._logged
                blocks[block.version].append(block)
        self.live = alias_numbers(log.connection, log.model_id)[LIVE]
        self._most_rows = _fair_share([_rows(x) for x in self._labelled.values()], _MOST_ROWS)
        self._broken_down = sorted(
            self._labelled, key=lambda x: (x != self.live, -_rows(self._labelled[x]))
        )[:_MOST_BROKEN_DOWN]
        self._sampled: dict[int, Sample] = {}

    def versions(self) -> list[int]:
        return sorted({self.live, *self._logged, *self._labelled}, reverse=True)

    def of_version(self, number: int) -> shapes.VersionPerformance:
        head, promised = self.samples.head(number), self.samples.promised(number)
        blocks = self._labelled.get(number, [])
        found = shapes.VersionPerformance(
            rows=_rows(blocks),
            metrics={},
            intervals={},
            measured_rows=0,
            version=number,
            predictions=_rows(self._logged.get(number, [])),
            expected=promised.metrics,
            expected_intervals=promised.intervals,
            state="unknown",
            reason=f"A state needs {FEWEST_ROWS} predictions with an outcome in these days.",
        )
        if head is None or not blocks:
            return found
        share = max(self._most_rows, _FEWEST_SAMPLED) / found.rows
        sample = self._sampled[number] = self.samples.uniform(head, blocks, share)
        measured = sample.measured
        found.metrics, found.intervals = measured.metrics, measured.intervals
        found.measured_rows = len(measured)
        if judged_metrics(measured, promised):
            decay = find_decay(measured, promised)
            found.reason = decay and f"On {found.rows:,} outcomes, {decay}."
            # Many good rows must not hide that the last ones are bad.
            if decay is None and found.rows > LATEST_ROWS and number == self.live:
                latest = self.samples.latest(head, blocks)
                earlier = sample.where(sample.frame["time"].to_numpy() < latest.frame["time"][0])
                looks = found.rows / LATEST_ROWS
                decay = find_decay(latest.measured, promised, looks, earlier.measured)
                found.reason = decay and f"On the latest {len(latest.frame):,} outcomes, {decay}."
            found.state = "worse" if decay else "ok"
        elif len(measured) >= FEWEST_ROWS:
            found.reason = "Its report has no figures from held-out rows to compare with."
        if self._field is not None and number in self._broken_down and len(measured):
            found.groups = _groups(sample, self._field, promised)
        return found

    def periods(self, number: int) -> Iterator[shapes.Period]:
        """Days, or for a long time several days each, the last of which ends today."""
        if (sample := self._sampled.get(number)) is None:
            return
        span = self._today - min(x.day for some in self._labelled.values() for x in some) + 1
        length = period_length(span)
        by_age: dict[int, list[Block]] = defaultdict(list)
        for block in self._labelled[number]:
            by_age[(self._today - block.day) // length].append(block)
        ages = (self._today - sample.frame["time"].to_numpy() // DAY) // length
        for age, blocks in by_age.items():
            start = period_start(self._today, age, length)
            figures = _figures(sample.measured.part(np.flatnonzero(ages == age)), _rows(blocks))
            yield shapes.Period(**figures, start=start, days=length, version=number)


def _fair_share(sizes: list[int], total: int) -> float:
    """The max-min fair cap on each size: what small ones leave of `total` goes to the others."""
    for place, size in enumerate(sorted(sizes)):
        if size > (share := total / (len(sizes) - place)):
            return share
        total -= size
    return _MOST_ROWS


def _groups(sample: Sample, field: str, promised: ReportedMetrics) -> list[shapes.GroupFigures]:
    measured = sample.measured
    blank = pl.repeat(None, len(measured), dtype=pl.String, eager=True)
    values = sample.frame.get_column(FIELD + field, default=blank)
    if values.dtype == pl.Binary:
        raise InputError("invalid_request", f"`by` cannot be {quote(field)}, which holds files.")
    errors = measured.head.row_errors(measured.y, measured.outputs)
    groups = group_rows(values, np.zeros(len(measured)) if errors is None else errors[1])
    found = []
    for group in groups:
        in_group, bounds = measured.part(group.rows), group.bounds
        state = "worse" if find_decay(in_group, promised, len(groups)) else "ok"
        figures = shapes.GroupFigures(
            **_figures(in_group, len(in_group)),
            value=bounds.get("value"),
            range=(bounds["from"], bounds["to"]) if "from" in bounds else None,
            is_rest=not bounds,
            state=state if judged_metrics(in_group, promised) else "unknown",
        )
        found.append(figures)
    return sorted(found, key=lambda x: x.state != "worse")
