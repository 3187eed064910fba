"""Tell bias from variance, and measure the next steps before suggesting them."""

from typing import Any

import numpy as np

from models.catalog import FAMILIES
from models.family import ParamRange
from models.insight.advice import general_advice, measured_steps
from models.insight.diagnosis import (
    CurvePoint,
    Diagnosis,
    ValidationCurve,
    Verdict,
)
from models.insight.experiments import Change, Experiment, ExperimentRunner
from models.run import Run
from models.tasks.reports import Report
from models.training.data import TrainingSpec

_SHARES = (0.1, 0.25, 0.5, 0.75)
#: Strong and unlike each other. The best on validation stands in for the best possible.
_REFERENCES: list[tuple[str, dict[str, Any]]] = [
    ("xgboost", {}),
    ("forest", {"n_estimators": 50}),
    *((name, {"degree": degree}) for name in ("linear", "logistic") for degree in (1, 2, 3, 5)),
]
_FEATURE_PARAMS = ("transforms", "max_categories", "class_weight")


def diagnose(
    spec: TrainingSpec, report: Report, model: str, baseline: float | None, run: Run
) -> Diagnosis:
    runner, params = ExperimentRunner(spec, report, run), report.params
    learning = [x for share in _SHARES for x in runner.attempt(params, share=share)]
    current = runner.measure(params)
    naive, scored_rows = runner.naive, runner.scored_rows
    curves, experiments = [], []
    for param_range in spec.family.param_ranges:
        varied = _vary(runner, param_range, params)
        experiments += varied
        points = [
            CurvePoint(value=x.params[param_range.param], train=x.train, validation=x.validation)
            for x in varied
        ]
        curves.append(
            ValidationCurve(
                param=param_range.param, current=params[param_range.param], points=points
            )
        )
    experiments += _alternatives(runner, params, report)

    source = "You gave it."
    if baseline is None:
        best = min([current, *experiments], key=lambda experiment: experiment.validation)
        baseline = best.validation
        source = (
            f"Estimated from the best of {len(experiments) + 1} models, a `{best.family.name}`."
        )
    noise = (
        baseline / np.sqrt(2 * scored_rows)
        if runner.error == "rmse"
        else np.sqrt(baseline * max(1 - baseline, 0) / scored_rows)
    )
    tolerance = max(
        0.04 * naive,
        min(0.15 * baseline, 0.25 * max(naive - baseline, 0.3 * naive)),
        1.5 * noise,
        1e-9,
    )
    verdict = _verdict(current.train, current.validation, baseline, tolerance)
    return Diagnosis(
        verdict=verdict,
        summary=_SUMMARIES[verdict].format(
            name=runner.error.replace("_", " "),
            train=current.train,
            validation=current.validation,
            baseline=baseline,
        ),
        error=runner.error,
        train_error=current.train,
        validation_error=current.validation,
        baseline_error=baseline,
        baseline_source=source,
        naive_error=naive,
        folds=runner.folds,
        learning_curve=[
            CurvePoint(value=x.rows, train=x.train, validation=x.validation)
            for x in (*learning, current)
        ],
        validation_curve=curves[0] if curves else None,
        other_curves=curves[1:],
        suggestions=measured_steps(spec, model, current, experiments, tolerance)
        + general_advice(verdict, learning, current, tolerance),
    )


def _vary(
    runner: ExperimentRunner, param_range: ParamRange, params: dict[str, Any]
) -> list[Experiment]:
    tried, name = [], param_range.param
    for value in param_range.values:
        words = f"Set `{name}` to {value} (it is {params[name]}). {param_range.effect}"
        tried += runner.attempt(params | {name: value}, Change(words, name))
    return tried


def _alternatives(
    runner: ExperimentRunner, params: dict[str, Any], report: Report
) -> list[Experiment]:
    spec = runner.spec
    kept = {
        name: params[name]
        for name in (*_FEATURE_PARAMS, "base", "feedback", "scale")
        if name in params
    }
    experiments = runner.attempt(
        kept, Change("Drop your settings, and let them be chosen on validation.")
    )
    if any(x.kind.encoder is None for x in report.inputs):
        return experiments
    for name, own in _REFERENCES:
        family = FAMILIES[name]
        if spec.task in {task.name for task in family.tasks} and (own or family is not spec.family):
            shared = {
                x: kept[x] for x in kept if x in _FEATURE_PARAMS and x in family.params.model_fields
            }
            words = f"Train `{name}`" + "".join(f" with `{x}` {value}" for x, value in own.items())
            experiments += runner.attempt(
                shared | own,
                Change(f"{words}, and the rest chosen on validation.", "family"),
                family,
            )
    return experiments


def _verdict(train: float, validation: float, baseline: float, tolerance: float) -> Verdict:
    """A training error below the baseline is no fault while the validation error is near it."""
    bias, variance = train - baseline, validation - max(train, baseline)
    if validation - baseline <= tolerance:
        return "good_fit"
    if min(bias, variance) > max(tolerance, 0.25 * max(bias, variance)):
        return "both"
    return "high_bias" if bias > variance else "high_variance"


_FIGURES = (
    "The {name} is {train:.4g} in training and {validation:.4g} on validation, "
    "against a baseline of {baseline:.4g}. "
)
_SUMMARIES = {
    "good_fit": _FIGURES + "There is little left to gain from tuning.",
    "high_bias": _FIGURES + "The model misses patterns even in the rows that it learned from.",
    "high_variance": _FIGURES + "The model learns noise that new rows do not share.",
    "both": _FIGURES + "The model misses real patterns, and learns noise too.",
}
