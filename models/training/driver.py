"""Train any family for any task: choose on validation, report on test, and refit on all rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from models.arrays import Array, State
from models.artifact import Artifact, pack, unpack
from models.catalog import load_predictor
from models.errors import InputError, ModelError
from models.families.log_target import fit_transformed
from models.family import Fit, Outputs
from models.insight.checks import find_no_gain
from models.metrics import Metrics
from models.run import Run
from models.tables.table import Table
from models.tasks.base import Predictor
from models.tasks.reports import BySplit, CrossValidation, Report
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT
from models.tasks.search import Leaderboard
from models.training import split as splits
from models.training.data import ExtraOutputs, TrainingData, TrainingSpec
from models.training.split import Holdout, Parts, Side
from models.training.split_report import describe_fit, describe_split, split_warnings

#: Up to this size one validation set says little, so cross-validation is the default.
SMALL_ROWS = 1_000
_USUAL_FOLDS, _USUAL_ORIGINS = 5, 3


class Executor(Protocol):
    def __call__(self, data: Any, train: Any, validation: Any, params: Any, run: Run, /) -> Fit:
        """Run the family's fit."""


def local(data: TrainingData, train: Any, validation: Any, params: Any, run: Run) -> Fit:
    return fit_transformed(data.spec.family, train, validation, params, run)


class Challenger(NamedTuple):
    """For comparing with another version: a fit without the test rows that are new to that one."""

    artifact: Artifact
    test: Table
    #: Which of those rows either side saw.
    seen: Array


@dataclass(frozen=True)
class TrainedModel:
    artifact: Artifact
    report: Report
    #: None without test rows.
    challenger_of: Callable[..., Challenger | None]
    #: Fields without which the request would not repeat this model.
    recorded: State = field(default_factory=dict)


@dataclass(frozen=True)
class FoldResult:
    objective: str
    metrics: dict[str, Metrics]
    baseline: dict[str, Metrics]
    rows: dict[str, int]
    validation: Outputs | None


def _fit(
    data: TrainingData, executor: Executor, params: Any, parts: Parts, run: Run
) -> tuple[Fit, State]:
    train, validation, params = data.examples(params, parts)
    fit = data.completed(executor(data, train, validation, params, run), validation, parts, run)
    names = {"family": data.spec.family.name, "task": data.spec.task}
    return fit, {**names, **data.state(train, fit), "weights": fit.weights}


def _reloaded(state: State) -> Predictor:
    """Pack and load the weights, so that the metrics are those of what is served."""
    return load_predictor(unpack(pack(state)))


def run_folds(
    data: TrainingData, params: Any, count: int, run: Run, share: float = 1.0
) -> list[FoldResult]:
    """Cross-validate, with each fit on a `share` of its training rows. No test row is seen."""
    request, results = data.spec.request, []
    for number, fold in enumerate(Holdout(request.split, request.seed).folds(count, share)):
        parts, quiet = data.split(fold), run.within(number / count, (number + 1) / count).quiet()
        fit, state = _fit(data, local, params, parts, quiet)
        found = data.measure(_reloaded(state), fit, parts, ExtraOutputs())
        figures = found.objective, found.metrics, found.baseline
        results.append(FoldResult(*figures, parts.sizes(), found.validation))
    return results


def _with_folds(data: TrainingData, splitter: Holdout, parts: Parts) -> tuple[Parts, list[str]]:
    """Add folds where the request asks, or one validation set is too noisy. Also gives warnings."""
    keys = data.keys
    noisy = keys.real_count <= SMALL_ROWS or data.has_rare_class(parts.validation)
    usual = _USUAL_FOLDS * (parts.holds_out and noisy and not len(keys.on(Side.VALIDATION)))
    count = usual if splitter.split.folds is None else splitter.split.folds
    if count < 2 or keys.real_count - len(keys.on(Side.TEST)) < FEWEST_ROWS_TO_SPLIT:
        return parts, []
    try:
        return replace(parts, folds=tuple(map(data.split, splitter.folds(count)))), []
    except InputError as error:
        return parts, [f"Cross-validation was left out. {error.detail}"]


def _summarize_folds(results: list[FoldResult]) -> CrossValidation | None:
    if not (folds := [result.metrics["validation"] for result in results]):
        return None
    each = {name: [x for fold in folds if (x := fold.get(name)) is not None] for name in folds[0]}
    mean, std = (
        {name: float(statistic(x)) if x else None for name, x in each.items()}
        for statistic in (np.mean, np.std)
    )
    return CrossValidation(folds=len(folds), mean=mean, std=std)


def _origins(data: TrainingData, parts: Parts) -> list[Parts]:
    """Rolling origins for a time split. Like the refit, each has learned from the latest rows."""
    request, keys = data.spec.request, data.keys
    if keys.times is None or not (keys.pools_origins and request.refit and len(parts.test)):
        if request.split.origins:
            detail = "`split.origins` has no effect without a target, test rows and the refit."
            raise InputError("invalid_request", f"{detail} Leave it out.")
        return []
    usual = _USUAL_ORIGINS if data.spec.family.is_quick else 1
    return splits.rolling_origins(keys.times, parts.test, request.split.origins or usual)


def _first_fit(
    data: TrainingData, executor: Executor, parts: Parts, at_random: bool, run: Run
) -> tuple[Fit, State]:
    """A fit on the training rows, with its open settings chosen.

    Settings that are best for one later period serve worse after the refit than those chosen on
    random rows: by 3% in loss over 14 real tables. And on unseen groups, a feature that names the
    group looks useless, which would ruin the model if new rows share it after all.
    """
    request = data.spec.request
    if not (at_random and len(parts.validation) and len(parts.before_test) >= FEWEST_ROWS_TO_SPLIT):
        if data.spec.family.rotates and data.keys.times is None:
            parts = splits.with_rotations(data.keys, parts, request.seed)
        return _fit(data, executor, request.params, parts, run)
    shuffled = splits.shuffled_before_test(data.keys, parts, request.split, request.seed)
    if data.spec.family.rotates:
        shuffled = splits.with_rotations(data.keys, shuffled, request.seed, mix_features=True)
    chosen, _ = _fit(data, executor, request.params, shuffled, run.within(0, 0.7))
    fit, state = _fit(data, executor, chosen.params, Parts(parts.train), run.within(0.7, 1).quiet())
    return replace(fit, choices=chosen.choices, warnings=chosen.warnings + fit.warnings), state


def _predict_from_origins(
    data: TrainingData, params: Any, origins: list[Parts], run: Run
) -> Outputs | None:
    outputs = []
    for number, origin in enumerate(origins):
        quiet = run.within(number / len(origins), (number + 1) / len(origins), "origins").quiet()
        _, state = _fit(data, local, params, Parts(origin.train), quiet)
        outputs.append(data.outputs(_reloaded(state), origin.test))
    return Outputs.join(outputs)


def train(
    spec: TrainingSpec,
    splitter: Holdout,
    executor: Executor,
    run: Run,
    search: Leaderboard | None = None,
) -> TrainedModel:
    """`search` is the one that chose the spec's params, for the report."""
    data, request = spec.read(), spec.request
    parts, warnings = _with_folds(data, splitter, data.split(splitter))
    # With only a test of the user's own held out, there is nothing more to learn from.
    has_more = len(parts.validation) + len(parts.test) > len(data.keys.on(Side.TEST))
    refit, origins = request.refit and has_more, _origins(data, parts)
    run = replace(
        run, refits=refit + bool(origins) + len(origins) + (request.promote == "if_better")
    )
    first_run = run.within(0.05, fit_ends := 0.5 if refit else 0.85, "fit")
    at_random = bool(origins) or (refit and data.keys.group_is_feature and not spec.on_cluster)
    measured, first_state = _first_fit(data, executor, parts, at_random, first_run)

    folds: list[FoldResult] = []
    extra_run = run.within(fit_ends, fit_ends + 0.15)
    if parts.folds and (spec.family.is_quick or request.split.folds):
        try:
            fold_run = extra_run.within(0, 0.5, "cross-validation")
            folds = run_folds(data, measured.params, len(parts.folds), fold_run)
        except ModelError as error:
            warnings.append(f"Cross-validation was left out. {error.detail}")
    later = _predict_from_origins(data, measured.params, origins, extra_run.within(0.5, 1))
    out_of_fold = Outputs.join([x.validation for x in folds if x.validation])
    extra = ExtraOutputs(later, out_of_fold or measured.out_of_fold)
    found = data.measure(_reloaded(first_state), measured, parts, extra)
    findings, tuned, objective = found.findings(), found.tuned, found.objective
    metrics, baseline = BySplit(**found.metrics), BySplit(**found.baseline)
    held_out = found.held_out
    del found  # It holds a predictor, whose memory the refit can use.

    served, state, learned = measured, first_state, parts.train
    if refit:
        learned, last_run = data.learnable(), run.within(0.65, 1, "refit")
        served, state = _fit(data, executor, measured.params, Parts(learned), last_run)
    served, recorded = data.numbered(served, state, first_state, findings)
    state = state | {"weights": served.weights} | tuned
    predictor = cache(partial(_reloaded, state))
    findings |= data.describe_served(learned, predictor, findings)
    state = state | data.reference(learned, predictor, held_out)
    predictor.cache_clear()
    artifact = Artifact(state, dict(data.archive(served, learned, parts.validation)))

    rows = parts.sizes() | data.row_counts | {"learned_from": len(learned)}
    described = describe_fit(data.keys, parts, refit, len(origins))
    warnings = data.warnings + split_warnings(data.keys, request.split, parts) + warnings
    warnings += findings.pop("warnings", []) + served.warnings
    if measured.fingerprints is not None and served.fingerprints is not None:
        rows |= {"train": len(measured.fingerprints), "learned_from": len(served.fingerprints)}
        rows["sampled"] = len(spec.tables["dataset"])
        described += " It ran on a cluster, and the figures are from a sample of each side."
    checks = findings.pop("checks", []) + find_no_gain(objective, metrics, baseline)
    report = Report(
        **dict(data.signature(state)),
        params=measured.params.model_dump(mode="json"),
        objective=objective,
        metrics=metrics,
        baseline=baseline,
        metrics_describe=described,
        split=describe_split(data.keys, parts, len(origins)),
        rows=rows,
        cross_validation=_summarize_folds(folds),
        search=search,
        checks=checks,
        warnings=list(dict.fromkeys(warnings + [check.detail for check in checks])),
        details={**findings.pop("details", {}), **served.details, **measured.choices},
        **dict[str, Any](findings),
    )

    def challenger_of(other: Artifact, shows_freshness: bool = False) -> Challenger | None:
        """Fit on all but the test rows that are new to `other`, which was refitted on all it had.

        In a time split, every row that is new to `other` may be a test row, so both fits would
        learn from the same rows. With `shows_freshness` this one gets the earlier half of them.
        """
        if not len(parts.test):
            return None
        seen = data.seen_by(other, parts.test)
        if shows_freshness and refit and data.keys.times is not None and not seen.all():
            times = data.keys.times[parts.test]
            earlier = times < np.median(times[~seen])
            seen = seen | (earlier & (np.sum(~seen & ~earlier) >= FEWEST_ROWS_TO_SPLIT))
        fit, fit_state, known = measured, first_state, parts.train
        if refit:
            new = parts.test if spec.on_cluster else parts.test[~seen]
            known = np.setdiff1d(data.learnable(), new)
            fit, fit_state = _fit(data, executor, measured.params, Parts(known), run.quiet())
        if (found := data.for_comparison(fit_state | tuned, known, parts.test)) is None:
            return None
        return Challenger(Artifact(found[0], dict(data.archive(fit, known, known))), found[1], seen)

    return TrainedModel(artifact, report, challenger_of, recorded)
