"""Whether live predictions are worse than the report's, or than another version's."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import hypot, inf
from typing import Literal

import numpy as np
from scipy.special import ndtri

from models.arrays import Array
from models.insight.intervals import MOST_ROWS, Interval, margins
from models.metrics import SHARE, Metrics, find_metric
from models.tasks.base import shared_deciders
from models.tasks.reports import Difference
from models.tasks.tabular.head import Head

FEWEST_ROWS, LATEST_ROWS, FEWEST_ROWS_FOR_VERDICT = 30, 1_000, 100
#: The significance level of one test of one metric.
_SIGNIFICANCE = 0.01
#: A smaller change of the error does not count, however sure it is.
_TOLERANCE = 0.05
#: A verdict is asked for again and again as rows come, so it needs three standard errors, not two.
_REPEATED_LOOKS = 1.5
#: A few rows seldom show how large errors can get, so an RMSE's interval is too short.
_RMSE_WIDENING = 1.5
_RUNS, _MOST_ROWS_OF_PART = 40, 2_000

Verdict = Literal["better", "worse", "same", "undecided"]


@dataclass
class ReportedMetrics:
    """The held-out figures of a version's report."""

    metrics: Metrics = field(default_factory=dict)
    intervals: dict[str, Interval] = field(default_factory=dict)


@dataclass
class LabelledPredictions:
    """Predictions with their outcomes, oldest first."""

    head: Head
    y: Array
    outputs: Array
    #: The most rows from which the width of an interval is estimated.
    most_rows: int = MOST_ROWS

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array) -> LabelledPredictions:
        is_all = len(rows) == len(self)
        return self if is_all else LabelledPredictions(self.head, self.y[rows], self.outputs[rows])

    def part(self, rows: Array) -> LabelledPredictions:
        """One of many, such as a day or a group, whose intervals must be quick."""
        return (
            self.take(rows)
            if len(rows) == len(self)
            else replace(self.take(rows), most_rows=_MOST_ROWS_OF_PART)
        )

    def metrics_of(self, rows: Array) -> Metrics:
        return self.head.metrics(self.y[rows], self.outputs[rows])

    @cached_property
    def metrics(self) -> Metrics:
        return self.head.metrics(self.y, self.outputs) if len(self) else {}

    @property
    def runs(self) -> Array:
        """Errors that are close in time are alike, so the jackknife leaves them out together."""
        return np.arange(len(self)) // max(1, min(len(self), self.most_rows) // _RUNS)

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        if len(self) < FEWEST_ROWS:
            return {}
        return self.head.intervals(
            self.y, self.outputs, self.metrics, self.runs, most_rows=self.most_rows
        )


def _as_error(name: str, value: float) -> float:
    return 1 - value if find_metric(name) == SHARE else value


def _error(name: str, metrics: Metrics) -> float:
    return _as_error(name, metrics[name] or 0.0)


def judged_metrics(live: LabelledPredictions, promised: ReportedMetrics) -> list[str]:
    """The objective, and a metric that a few large errors cannot sway."""
    robust = next((x for x in ("mae", "weighted_accuracy", "accuracy") if x in live.metrics), None)
    names = filter(None, (live.head.objective, robust))
    return [x for x in names if x in live.intervals and x in promised.intervals]


def _worse_metrics(
    live: LabelledPredictions, reference: ReportedMetrics, looks: float
) -> list[str]:
    """The two intervals are combined by the method of variance estimates recovery."""
    live_factor, their_factor = (ndtri(_SIGNIFICANCE / x) / ndtri(0.025) for x in (looks, 1))
    found = []
    for name in judged_metrics(live, reference):
        now, then = (_error(name, x.metrics) for x in (live, reference))
        least = min(_as_error(name, x) for x in live.intervals[name])
        most = max(_as_error(name, x) for x in reference.intervals[name])
        noise = hypot(live_factor * (now - least), their_factor * (most - then))
        if now - then > noise * (_RMSE_WIDENING if name == "rmse" else 1):
            found.append(name)
    return found


def find_decay(
    live: LabelledPredictions,
    promised: ReportedMetrics,
    looks: float = 1,
    earlier: LabelledPredictions | None = None,
) -> str | None:
    """A sentence if the live error is significantly above the reported one, and otherwise None.

    `looks` is the number of such sets of rows that are tested against one report (Bonferroni).
    A report on few rows is noisy, so a sure rise over the version's `earlier` rows counts too.
    """
    names = _worse_metrics(live, promised, looks)
    if earlier is not None:
        names += _worse_metrics(live, ReportedMetrics(earlier.metrics, earlier.intervals), looks)
    for name in (x for x in names if x in judged_metrics(live, promised)):
        if _error(name, live.metrics) > (1 + _TOLERANCE) * _error(name, promised.metrics) + 1e-9:
            found, expected = live.metrics[name], promised.metrics[name]
            return f"its {name} is {found:.4g}, and its report promised {expected:.4g}"
    return None


def find_verdict(
    first: LabelledPredictions, second: LabelledPredictions, paired: bool
) -> tuple[Verdict, str | None, Difference | None]:
    """The verdict on `second`, and the metric that decides. `paired` sides have the same rows."""
    alike = shared_deciders(first.head.deciders(), second.head.deciders())
    defined = (x for x in alike if None not in (first.metrics.get(x), second.metrics.get(x)))
    if (name := next(defined, None)) is None:
        return "undecided", None, None
    one, other = first.metrics[name] or 0.0, second.metrics[name] or 0.0
    gap, half = other - one, _margin(first, second, name, paired)
    interval = (gap - half, gap + half) if half < inf else None
    difference = Difference(first=one, second=other, difference=gap, interval=interval)
    error = _as_error(name, one)
    return decide(error - _as_error(name, other), half, error), name, difference


def decide(gain: float, margin: float, level: float) -> Verdict:
    """`margin` is half of the gain's 95% interval, and `level` the figure that it is a gain on."""
    noise = _REPEATED_LOOKS * margin
    if abs(gain) > noise:
        return "better" if gain > 0 else "worse"
    return "same" if abs(gain) + noise <= _TOLERANCE * level else "undecided"


def _margin(
    first: LabelledPredictions, second: LabelledPredictions, name: str, paired: bool
) -> float:
    if min(len(first), len(second)) < FEWEST_ROWS_FOR_VERDICT:
        return inf
    if not paired:
        each = (margins(x.metrics_of, np.arange(len(x)), x.runs) for x in (first, second))
        return hypot(*(x.get(name, inf) for x in each))

    def gap(rows: Array) -> Metrics:
        one, other = (x.metrics_of(rows)[name] for x in (first, second))
        return {name: None if one is None or other is None else other - one}

    return margins(gap, np.arange(len(first)), first.runs).get(name, inf)
