"""Diagnose a version: try other sizes, settings and families, and judge by its own objective."""

from typing import Any

from models.catalog import FAMILIES
from models.family import ParamRange
from models.insight.diagnosis import Diagnosis, ValidationCurve
from models.insight.experiments import Change, Experiment, ExperimentRunner
from models.insight.suggestions import general_advice, measured_steps
from models.insight.verdict import SUMMARIES, beats_naive, judge
from models.run import Run
from models.tasks.params import Situation
from models.tasks.reports import Report
from models.training.data import TrainingSpec

_SHARES = (0.1, 0.25, 0.5, 0.75)
#: Strong and unlike each other. The best on validation stands in for the best possible.
_REFERENCES: list[tuple[str, dict[str, Any]]] = [
    ("xgboost", {}),
    ("forest", {"n_estimators": 50}),
    *((name, {"degree": degree}) for name in ("linear", "logistic") for degree in (1, 2, 3, 5)),
]
#: Params that say what the user wants, and not how closely to fit. No experiment changes them.
_GOALS = {"transforms", "max_categories", "max_terms", "class_weight", "output_activation", "base"}
_GOALS |= {"fine_tune", "feedback", "scale", "relevant_from", "k", "item_features", "user_features"}
_GOALS |= {"budget_seconds", "max_members", "max_latency_ms", "loss", "tweedie_power", "monotone"}
_GOALS |= {"text", "encoder", "image_base"}


def diagnose(
    spec: TrainingSpec, report: Report, model: str, baseline: float | None, run: Run
) -> Diagnosis:
    case = Situation.of(report, spec.task)
    settled = spec.family.params(**report.params).without_unused(case)
    params = settled.model_dump(mode="json")
    runner = ExperimentRunner(spec.varied(params), report, baseline is not None, run)
    loss, shown = runner.loss, runner.shown
    learning = [x for share in _SHARES for x in runner.attempt(params, share=share)]
    current = runner.measure(params)
    curves, experiments = [], []
    for param_range in spec.family.param_ranges:
        varied = _vary(runner, param_range, params)
        experiments += varied
        name = param_range.param
        points = [x.point(x.params[name], shown) for x in varied]
        curves.append(ValidationCurve(param=name, current=params[name], points=points))
    if spec.task == "regression" and "target_transform" in params:
        experiments += _other_transform(runner, params)
    asked = spec.request.params.without_unused(case).changed()
    # Of a recommender's errors, only those of one that learns from attributes depend on text.
    if (
        case.has_prose
        and "max_terms" in params
        and not params["encoder"]
        and "members" not in params
    ):
        experiments += _with_encoder(runner, asked)
    experiments += _alternatives(runner, {x: params[x] for x in _GOALS & asked.keys()}, report)

    best = min([current, *experiments], key=lambda x: x.errors[loss].validation)
    by_objective = judge(loss, current, best.errors[loss].validation, report)
    verdict = by_objective.verdict if beats_naive(loss, best, runner.folds) else "nothing_learned"
    # A recommender's lists can be good while its ratings are no better than the items' means.
    gains = not any(check.code == "no_better_than_baseline" for check in report.checks)
    if verdict == "nothing_learned" and report.feedback and gains:
        verdict = by_objective.verdict if by_objective.verdict != verdict else "good_fit"
    source = f"Estimated from the best of {len(experiments) + 1} models, a `{best.family.name}`."
    found, train, validation, naive = by_objective, *current.errors[shown]
    if baseline is not None:
        found, source = judge(shown, current, baseline, report), "You gave it."
        # A share of wrong answers can be near the baseline while the objective shows a fault.
        faulty = verdict in ("high_variance", "nothing_learned")
        if found.verdict in ("high_bias", "both") or not faulty:
            verdict = "good_fit" if found.verdict == "nothing_learned" else found.verdict
    figures = (
        f"The {shown.replace('_', ' ')} is {train:.4g} in training and {validation:.4g} on "
        f"validation, against a baseline of {found.baseline:.4g}. A naive answer has {naive:.4g}."
    )
    steps = measured_steps(runner, model, current, experiments, by_objective.tolerance)
    return Diagnosis(
        verdict=verdict,
        summary=f"{figures} {SUMMARIES[verdict]}",
        error=shown,
        train_error=train,
        validation_error=validation,
        baseline_error=found.baseline,
        baseline_source=source,
        naive_error=naive,
        folds=runner.folds,
        learning_curve=[x.point(x.rows, shown) for x in (*learning, current)],
        validation_curve=curves[0] if curves else None,
        other_curves=curves[1:],
        suggestions=(steps if verdict != "nothing_learned" else [])
        + general_advice(runner, verdict, learning, current, found.tolerance),
    )


def _vary(
    runner: ExperimentRunner, param_range: ParamRange, params: dict[str, Any]
) -> list[Experiment]:
    tried, name = [], param_range.param
    for value in param_range.values:
        description = f"Set `{name}` to {value} (it is {params[name]}). {param_range.effect}"
        tried += runner.attempt(params | {name: value}, Change(description, name))
    return tried


def _other_transform(runner: ExperimentRunner, params: dict[str, Any]) -> list[Experiment]:
    if params["target_transform"] == "log":
        other, why = "none", "The logarithm hides errors in the largest values."
    else:
        other, why = "log", "It suits a target on which the features act as factors."
    change = Change(f'Set `target_transform` to "{other}". {why}', "target_transform")
    return runner.attempt(params | {"target_transform": other}, change)


def _with_encoder(runner: ExperimentRunner, asked: dict[str, Any]) -> list[Experiment]:
    """Other features call for other settings, so those that were left open are chosen anew."""
    description = 'Set `text` to "both". A pretrained encoder knows which words mean the same.'
    return runner.attempt(asked | {"text": "both"}, Change(description, "text"))


def _alternatives(
    runner: ExperimentRunner, goals: dict[str, Any], report: Report
) -> list[Experiment]:
    spec = runner.spec
    defaults = Change("Drop your settings, and let them be chosen on validation.")
    experiments = runner.attempt(goals, defaults)
    # Other families would need a pretrained network for these images.
    if not report.params.get("image_base") and any(x.kind.encoder is None for x in report.inputs):
        return experiments
    for name, settings in _REFERENCES:
        family = FAMILIES[name]
        can = spec.task in {task.name for task in family.tasks}
        if can and (settings or family is not spec.family):
            shared = {x: value for x, value in goals.items() if x in family.params.model_fields}
            description = "".join(f" with `{x}` {value}" for x, value in settings.items())
            description = f"Train `{name}`{description}, and the rest chosen on validation."
            # One that cannot do all that was asked still shows what is reachable.
            change = Change(description, "family", keeps_goals=shared == goals)
            experiments += runner.attempt(shared | settings, change, family)
    return experiments
