"""Compare two versions on rows that neither saw, with a paired jackknife interval."""

import numpy as np

from models.arrays import Array
from models.artifact import Artifact
from models.catalog import FAMILIES, load_predictor
from models.errors import InputError
from models.insight.intervals import margins
from models.metrics import Metrics, as_loss
from models.tables.table import Table
from models.tasks.base import ScoredRows, shared_deciders
from models.tasks.reports import Comparison, Difference, Report
from models.tasks.tabular.spelling import UNKNOWN_LABELS, with_remedy
from models.training.driver import TrainedModel

FEWEST_ROWS_TO_COMPARE = 30
#: Two fits on the same rows differ by about this share, which no interval over rows shows.
_FIT_NOISE = 0.01
_NO_EVIDENCE = ("too_few_unseen_rows", "nothing_to_compare")


def _score(version: Artifact, table: Table) -> ScoredRows:
    state = version.state
    evaluator = FAMILIES[state["family"]].task(state["task"]).evaluator()
    return evaluator.score(load_predictor(state), version.archive, table)


def _score_both(first: Artifact, second: Artifact, table: Table) -> list[ScoredRows]:
    sides, refusals = [], []
    for name, version in (("first", first), ("second", second)):
        try:
            sides.append(_score(version, table))
        except InputError as error:
            if error.code != UNKNOWN_LABELS:
                raise
            refusals.append((name, error))
    if not refusals:
        return sides
    name, refusal = refusals[0]
    remedy = (
        f"That is the {name} version, and the other takes the labels as they are. Evaluate each "
        "on a table with its own labels."
    )
    raise with_remedy(refusal, remedy) if sides else refusal


def compare(
    first: Artifact, second: Artifact, table: Table, seen: Array | None = None
) -> Comparison:
    """`seen` marks the rows of the table to leave out, in place of the versions' fingerprints."""
    sides = _score_both(first, second, table)
    shared, *places = np.intersect1d(sides[0].positions, sides[1].positions, return_indices=True)
    by_fingerprint = sides[0].seen[places[0]] | sides[1].seen[places[1]]
    unseen = np.flatnonzero(~(by_fingerprint if seen is None else seen[shared]))
    if len(unseen) < FEWEST_ROWS_TO_COMPARE:
        raise InputError(
            "too_few_unseen_rows",
            f"Only {len(unseen)} of the {len(shared)} rows are new to both versions, and a fair "
            f"comparison needs {FEWEST_ROWS_TO_COMPARE}.",
        )

    def both(rows: Array) -> dict[str, tuple[float, float]]:
        one, other = (side.metrics(at[rows]) for side, at in zip(sides, places, strict=True))
        pairs = ((name, value, other.get(name)) for name, value in one.items())
        return {name: (a, b) for name, a, b in pairs if a is not None and b is not None}

    whole = both(unseen)

    def differences(rows: Array) -> Metrics:
        pair = both(rows)
        return {name: pair[name][1] - pair[name][0] if name in pair else None for name in whole}

    units = None if sides[0].units is None else sides[0].units[places[0]]
    halves, metrics = margins(differences, unseen, units), {}
    for name, (one, other) in whole.items():
        gap, half = other - one, halves.get(name)
        interval = None if half is None else (gap - half, gap + half)
        metrics[name] = Difference(first=one, second=other, difference=gap, interval=interval)
    alike = shared_deciders(sides[0].deciders, sides[1].deciders)
    decider = next((name for name in alike if name in metrics), None)
    if decider is None:
        raise InputError(
            "nothing_to_compare", "The two versions have no metric in common on these rows."
        )
    return Comparison(
        rows=len(unseen),
        rows_seen_in_training=len(shared) - len(unseen),
        metric=decider,
        second_is_better=as_loss(decider, metrics[decider].difference) < 0,
        significant=abs(metrics[decider].difference) > halves.get(decider, np.inf),
        metrics=metrics,
    )


def challenge(live: Artifact, trained: TrainedModel) -> tuple[Comparison | None, str | None]:
    """Compare on test rows that neither side was fitted or tuned on. Also returns why it lost."""
    try:
        if (challenger := trained.challenger_of(live)) is None:
            return None, "No rows were held out for a test, so the two cannot be compared."
        comparison = compare(live, *challenger)
    except InputError as error:
        return None, error.detail
    return comparison, None if comparison.second_is_better else _lost(comparison, comparison.metric)


def _lost(comparison: Comparison, metric: str) -> str:
    figures = comparison.metrics[metric]
    return f"Its {metric} is {figures.second:.4g}, and the live one's {figures.first:.4g}."


def challenge_as_fresher(
    live: Artifact, report: Report, trained: TrainedModel
) -> tuple[Comparison | None, str | None]:
    """As `challenge`, for a version with later data: it loses only if it is worse beyond noise.

    `report` is the live version's.
    """
    try:
        if (challenger := trained.challenger_of(live, shows_freshness=True)) is None:
            return None, None
        comparison = compare(live, *challenger)
    except InputError as error:
        return None, None if error.code in _NO_EVIDENCE else error.detail
    metric = comparison.metric
    if "explained_variance" in comparison.metrics:
        # Each measures distances in its own scaling, and more clusters or axes always fit closer.
        if report.params != trained.report.params:
            return comparison, None
        metric = "explained_variance"
    figures = comparison.metrics[metric]
    least_loss = min(as_loss(metric, x) for x in figures.interval or (0.0,))
    is_worse = least_loss > _FIT_NOISE * abs(figures.first)
    return comparison, _lost(comparison, metric) if is_worse else None
