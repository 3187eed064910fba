"""The types of a diagnosis, and which versions can have one."""

from typing import Any, Literal

from models.errors import InputError
from models.shapes import Record
from models.tasks.reports import Report
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT
from models.tasks.tabular.goals import LOSS_METRICS

Verdict = Literal["high_bias", "high_variance", "both", "good_fit", "nothing_learned"]
ErrorName = Literal[
    "rmse",
    "mae",
    "poisson_deviance",
    "tweedie_deviance",
    "log_loss",
    "weighted_log_loss",
    "error_rate",
]


class CurvePoint(Record):
    value: Any
    """The number of training rows, or the param's value."""
    train: float
    validation: float


class ValidationCurve(Record):
    param: str
    current: Any
    points: list[CurvePoint]


class Suggestion(Record):
    text: str
    validation_error: float | None = None
    """What the step reached when it was tried."""
    url: str | None = None
    request: dict[str, Any] | None = None
    """POST it to `url` to take the step."""


class Diagnosis(Record):
    verdict: Verdict
    summary: str
    error: ErrorName
    """The measure of every error here: the version's objective, or that of a given baseline."""
    train_error: float
    validation_error: float
    baseline_error: float
    baseline_source: str
    naive_error: float
    folds: int
    """Every error is a mean over so many validation sets. Test rows play no part."""
    learning_curve: list[CurvePoint]
    validation_curve: ValidationCurve | None
    other_curves: list[ValidationCurve]
    suggestions: list[Suggestion]


def error_name(task: str, report: Report, has_baseline: bool) -> ErrorName:
    """Refuses a version that has no error to split into bias and variance."""
    if not {"rmse", "accuracy"} & report.metrics.train.keys():
        raise InputError(
            "not_diagnosable", f"Diagnosis needs a target or ratings, and this is {task}."
        )
    if report.rows["learned_from"] < FEWEST_ROWS_TO_SPLIT:
        raise InputError("too_few_rows", f"Diagnosis needs {FEWEST_ROWS_TO_SPLIT} rows or more.")
    if "rmse" in report.metrics.train:
        return "rmse" if has_baseline else LOSS_METRICS[report.params.get("loss", "squared")]
    loss: ErrorName = "weighted_log_loss" if report.params.get("class_weight") else "log_loss"
    return "error_rate" if has_baseline else loss
