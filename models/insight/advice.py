"""What to try next: the steps that measured better, and those that a verdict suggests."""

from models.insight.diagnosis import Suggestion, Verdict
from models.insight.experiments import Experiment
from models.training.data import TrainingSpec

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
        return (experiment.validation - current.validation) * (
            1 if experiment.family is spec.family else 0.75
        )

    steps: dict[tuple[str, str | None], Suggestion] = {}
    for experiment in sorted(gains, key=rank):
        fields = set(experiment.family.request.model_fields) - _NOT_REPEATED
        steps.setdefault(
            (experiment.family.name, experiment.change.param),
            Suggestion(
                text=f"{experiment.change.words} That took the validation error from "
                f"{current.validation:.4g} to {experiment.validation:.4g}.",
                validation_error=experiment.validation,
                url=f"/v1/{experiment.family.name}/{model}/train",
                request=spec.request.model_dump(mode="json", include=fields)
                | {"params": experiment.params},
            ),
        )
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
