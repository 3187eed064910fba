"""Tell bias from variance by learning and validation curves, and suggest steps that helped."""

from typing import Any

import numpy as np

from models.catalog import FAMILIES
from models.family import ParamRange
from models.insight.diagnosis import Diagnosis, Suggestion, ValidationCurve, Verdict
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
        name = param_range.param
        points = [x.point(x.params[name]) for x in varied]
        curves.append(ValidationCurve(param=name, current=params[name], points=points))
    experiments += _alternatives(runner, params, report)

    source = "You gave it."
    if baseline is None:
        best = min([current, *experiments], key=lambda experiment: experiment.validation)
        baseline = best.validation
        count = len(experiments) + 1
        source = f"Estimated from the best of {count} models, a `{best.family.name}`."
    variance = baseline**2 / 2 if runner.error == "rmse" else baseline * max(1 - baseline, 0)
    slack = min(0.15 * baseline, 0.25 * max(naive - baseline, 0.3 * naive))
    tolerance = max(0.04 * naive, slack, 1.5 * np.sqrt(variance / scored_rows), 1e-9)
    verdict = _verdict(current.train, current.validation, baseline, tolerance)
    figures = (
        f"The {runner.error.replace('_', ' ')} is {current.train:.4g} in training and "
        f"{current.validation:.4g} on validation, against a baseline of {baseline:.4g}."
    )
    return Diagnosis(
        verdict=verdict,
        summary=f"{figures} {_SUMMARIES[verdict]}",
        error=runner.error,
        train_error=current.train,
        validation_error=current.validation,
        baseline_error=baseline,
        baseline_source=source,
        naive_error=naive,
        folds=runner.folds,
        learning_curve=[x.point(x.rows) for x in (*learning, current)],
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
    kept = {x: params[x] for x in (*_FEATURE_PARAMS, "base", "feedback", "scale") if x in params}
    defaults = Change("Drop your settings, and let them be chosen on validation.")
    experiments = runner.attempt(kept, defaults)
    if any(x.kind.encoder is None for x in report.inputs):
        return experiments
    for name, settings in _REFERENCES:
        family = FAMILIES[name]
        if spec.task in {task.name for task in family.tasks} and (
            settings or family is not spec.family
        ):
            shared = {
                x: kept[x] for x in _FEATURE_PARAMS if x in kept and x in family.params.model_fields
            }
            words = f"Train `{name}`" + "".join(
                f" with `{x}` {value}" for x, value in settings.items()
            )
            change = Change(f"{words}, and the rest chosen on validation.", "family")
            experiments += runner.attempt(shared | settings, change, family)
    return experiments


def _verdict(train: float, validation: float, baseline: float, tolerance: float) -> Verdict:
    """A training error below the baseline is no fault while the validation error is near it."""
    bias, variance = train - baseline, validation - max(train, baseline)
    if validation - baseline <= tolerance:
        return "good_fit"
    if min(bias, variance) > max(tolerance, 0.25 * max(bias, variance)):
        return "both"
    return "high_bias" if bias > variance else "high_variance"


_SUMMARIES = {
    "good_fit": "There is little left to gain from tuning.",
    "high_bias": "The model misses patterns even in the rows that it learned from.",
    "high_variance": "The model learns noise that new rows do not share.",
    "both": "The model misses real patterns, and learns noise too.",
}


_NOT_REPEATED = {"params", "search", "promote", "force", "rows"}


def measured_steps(
    spec: TrainingSpec,
    model: str,
    current: Experiment,
    experiments: list[Experiment],
    tolerance: float,
) -> list[Suggestion]:
    gains = [x for x in experiments if current.validation - x.validation > tolerance / 3]

    def rank(experiment: Experiment) -> float:
        # The user chose the family, so another must be clearly better to come first.
        weight = 1 if experiment.family is spec.family else 0.75
        return (experiment.validation - current.validation) * weight

    steps: dict[tuple[str, str | None], Suggestion] = {}
    for experiment in sorted(gains, key=rank):
        fields = set(experiment.family.request.model_fields) - _NOT_REPEATED
        name, change, error = experiment.family.name, experiment.change, experiment.validation
        effect = f"That took the validation error from {current.validation:.4g} to {error:.4g}."
        request = spec.request.model_dump(mode="json", include=fields) | {
            "params": experiment.params
        }
        url, text = f"/v1/{name}/{model}/train", f"{change.words} {effect}"
        step = Suggestion(text=text, validation_error=error, url=url, request=request)
        steps.setdefault((name, change.param), step)
    return list(steps.values())[:4]


def general_advice(
    verdict: Verdict, learning: list[Experiment], current: Experiment, tolerance: float
) -> list[Suggestion]:
    texts = []
    half = learning[-2] if len(learning) > 1 else current
    if half.validation - current.validation > tolerance / 2 and verdict != "high_bias":
        texts.append(
            f"Get more rows. From {half.rows:,} to {current.rows:,}, the error fell from "
            f"{half.validation:.4g} to {current.validation:.4g}."
        )
    elif verdict in ("high_variance", "both"):
        texts.append("Get more rows, which narrows the gap between training and validation.")
    if verdict in ("high_variance", "both"):
        texts.append(
            "Use fewer features. The version's `importances` show which it can do without."
        )
    if verdict in ("high_bias", "both"):
        more_rows = " More rows alone will not help." if verdict == "high_bias" else ""
        texts.append(
            f"Add features that say more of the target, or declare `transforms`.{more_rows}"
        )
    if verdict == "good_fit":
        texts.append(
            "To do much better, add new features. The version's `error_slices` show where."
        )
    return [Suggestion(text=text) for text in texts]
