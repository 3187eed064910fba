"""Train any family for any task: choose on validation, report on test, and refit on all rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from models.arrays import State
from models.artifact import Artifact, pack, unpack
from models.catalog import load_predictor
from models.errors import ModelError
from models.family import Fit
from models.insight.checks import find_no_gain
from models.metrics import Metrics
from models.run import Run
from models.tables.table import Table
from models.tasks.reports import BySplit, CrossValidation, Report
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT
from models.tasks.search import Leaderboard
from models.training.data import Measurement, TrainingData, TrainingSpec
from models.training.split import Fold, Parts, Splitter, describe_fit, split_warnings

#: Up to this size one validation set says little, so cross-validation is the default.
SMALL_ROWS = 1_000
_USUAL_FOLDS = 5


class Executor(Protocol):
    def __call__(self, data: Any, train: Any, validation: Any, params: Any, run: Run, /) -> Fit:
        """Run the family's fit."""


def local(data: TrainingData, train: Any, validation: Any, params: Any, run: Run) -> Fit:
    return data.spec.family.import_fit()(train, validation, params, run)


@dataclass(frozen=True)
class TrainedModel:
    artifact: Artifact
    report: Report
    #: Gives the fit before the refit, and the rows that it did not learn from, if there are any.
    held_out: Callable[[], tuple[Artifact, Table] | None]


@dataclass(frozen=True)
class FoldResult:
    objective: str
    metrics: dict[str, Metrics]
    baseline: dict[str, Metrics]
    rows: dict[str, int]


def _fit(
    data: TrainingData, executor: Executor, params: Any, parts: Parts, run: Run
) -> tuple[Fit, State]:
    train, validation, params = data.examples(params, parts.train, parts.validation)
    fit = executor(data, train, validation, params, run)
    names = {"family": data.spec.family.name, "task": data.spec.task}
    return fit, {**names, **data.state(train, fit), "weights": fit.weights}


def _measure(data: TrainingData, fit: Fit, state: State, parts: Parts) -> Measurement:
    """Through packed and reloaded weights, so that the figures are those of what is served."""
    return data.measure(load_predictor(unpack(pack(state))), fit, parts)


def run_folds(
    data: TrainingData, params: Any, count: int, run: Run, share: float = 1.0
) -> list[FoldResult]:
    """Fits that only measure, each on a `share` of its training rows. No test row is seen."""
    request, results = data.spec.request, []
    for number in range(count):
        parts = data.split(Fold(request.split, request.seed, number, count, share))
        quiet = run.within(number / count, (number + 1) / count).quiet()
        found = _measure(data, *_fit(data, local, params, parts, quiet), parts)
        results.append(FoldResult(found.objective, found.metrics, found.baseline, parts.sizes()))
    return results


def _cross_validate(data: TrainingData, params: Any, run: Run) -> CrossValidation | None:
    split, rows = data.spec.request.split, data.keys.count
    usual = split.validation + split.test > 0 and rows <= SMALL_ROWS and data.spec.family.is_quick
    count = _USUAL_FOLDS * usual if split.folds is None else split.folds
    if count < 2 or rows < FEWEST_ROWS_TO_SPLIT:
        return None
    results = run_folds(data, params, count, run.within(0.95, 1, "cross-validation"))
    folds = [result.metrics["validation"] for result in results]
    each = {name: [x for fold in folds if (x := fold.get(name)) is not None] for name in folds[0]}
    mean, std = (
        {name: float(statistic(x)) if x else None for name, x in each.items()}
        for statistic in (np.mean, np.std)
    )
    return CrossValidation(folds=count, mean=mean, std=std)


def train(
    spec: TrainingSpec,
    splitter: Splitter,
    executor: Executor,
    run: Run,
    search: Leaderboard | None = None,
) -> TrainedModel:
    """`search` is the one that chose the spec's params, for the report."""
    data, request = spec.read(), spec.request
    parts = data.split(splitter)
    refit = request.refit and parts.holds_out
    first_run = run.within(0.05, 0.55 if refit else 0.9, "fit")
    measured, first_state = _fit(data, executor, request.params, parts, first_run)
    found = _measure(data, measured, first_state, parts)
    findings, tuned, objective = found.findings(), found.tuned, found.objective
    metrics, baseline = BySplit(**found.metrics), BySplit(**found.baseline)
    del found  # It holds a predictor, whose memory the refit can use.

    served, state, learned = measured, first_state, parts.train
    if refit:
        learned = data.learnable()
        last_run = run.within(0.6, 0.95, "refit")
        served, state = _fit(data, executor, measured.params, Parts(learned), last_run)
    state = state | tuned | data.reference(learned)
    artifact = Artifact(state, dict(data.archive(served, learned)))

    rows = parts.sizes() | data.row_counts | {"learned_from": len(learned)}
    described, cross_validation = describe_fit(parts, refit), None
    warnings = data.warnings + split_warnings(data.keys.count, request.split, parts)
    warnings += findings.pop("warnings", []) + served.warnings
    if measured.fingerprints is not None and served.fingerprints is not None:
        rows |= {"train": len(measured.fingerprints), "learned_from": len(served.fingerprints)}
        rows["sampled"] = len(spec.tables["dataset"])
        described += " It ran on a cluster, and the figures are from a sample of each side."
    else:
        try:
            cross_validation = _cross_validate(data, measured.params, run)
        except ModelError as error:
            warnings.append(f"Cross-validation was left out. {error.detail}")
    checks = findings.pop("checks", []) + find_no_gain(objective, metrics, baseline)
    report = Report(
        **dict(data.signature(state)),
        params=measured.params.model_dump(mode="json"),
        objective=objective,
        metrics=metrics,
        baseline=baseline,
        metrics_describe=described,
        rows=rows,
        cross_validation=cross_validation,
        search=search,
        checks=checks,
        warnings=list(dict.fromkeys(warnings + [check.detail for check in checks])),
        details={**findings.pop("details", {}), **served.details, **measured.choices},
        **dict[str, Any](findings),
    )

    def held_out() -> tuple[Artifact, Table] | None:
        if not parts.holds_out or not (fair := data.for_comparison(first_state | tuned, parts)):
            return None
        return Artifact(fair[0], dict(data.archive(measured, parts.train))), fair[1]

    return TrainedModel(artifact, report, held_out)
