"""A diagnosis's suggestions: steps that helped when they were tried, and advice by the verdict."""

from models.insight.diagnosis import Suggestion, Verdict
from models.insight.experiments import Experiment, ExperimentRunner

_NOT_REPEATED = {"params", "search", "promote", "force", "rows"}
_MOST_STEPS = 4


def measured_steps(
    runner: ExperimentRunner,
    model: str,
    current: Experiment,
    experiments: list[Experiment],
    tolerance: float,
) -> list[Suggestion]:
    """Each lowers the objective by a third of the `tolerance`, and the shown error too."""
    spec, before = runner.spec, current.errors[runner.shown].validation

    def gain(experiment: Experiment) -> float:
        return current.errors[runner.loss].validation - experiment.errors[runner.loss].validation

    def rank(experiment: Experiment) -> float:
        # The user chose the family, so another must be clearly better to come first.
        return -gain(experiment) * (1 if experiment.family is spec.family else 0.75)

    steps: dict[tuple[str, str | None], Suggestion] = {}
    for experiment in sorted(experiments, key=rank):
        name, change = experiment.family.name, experiment.change
        after = experiment.errors[runner.shown].validation
        if gain(experiment) <= tolerance / 3 or after >= before or not change.keeps_goals:
            continue
        fields = set(experiment.family.request.model_fields) - _NOT_REPEATED
        request = spec.request.model_dump(mode="json", include=fields)
        request["params"] = experiment.params
        text = (
            f"{change.description} That took the validation error from {before:.4g} to {after:.4g}."
        )
        url = f"/v1/{name}/{model}/train"
        step = Suggestion(text=text, validation_error=after, url=url, request=request)
        steps.setdefault((name, change.param), step)
    return list(steps.values())[:_MOST_STEPS]


def general_advice(
    runner: ExperimentRunner,
    verdict: Verdict,
    learning: list[Experiment],
    current: Experiment,
    tolerance: float,
) -> list[Suggestion]:
    if verdict == "nothing_learned":
        text = "Check that each row has its own target, and add features that could explain it."
        return [Suggestion(text=f"{text} Tuning will not help. A weak pattern needs more rows.")]
    texts, overfits = [], verdict in ("high_variance", "both")
    half = learning[-2] if len(learning) > 1 else current
    fewer, now = (x.errors[runner.shown].validation for x in (half, current))
    if fewer - now > tolerance / 2 and verdict != "high_bias":
        texts.append(
            f"Get more rows. From {half.rows:,} to {current.rows:,}, the error fell from "
            f"{fewer:.4g} to {now:.4g}."
        )
    elif overfits:
        texts.append("Get more rows, which narrows the gap between training and validation.")
    if overfits and runner.by_time:
        texts.append("Retrain often. The validation rows are later, so part of the gap is change.")
    if overfits:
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
