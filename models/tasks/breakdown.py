"""The types of a report's `evaluation`: what a task shows of held-out rows beyond the metrics."""

from typing import Literal, NotRequired, TypedDict

from models.metrics import Metrics
from models.shapes import keeps_optional_keys

Label = bool | int | float | str


class ThresholdPoint(TypedDict):
    threshold: float
    tp: int
    fp: int
    fn: int
    tn: int
    precision: float
    recall: float
    false_positive_rate: float


class ConfusionMatrix(TypedDict):
    classes: list[Label]
    #: Rows are true classes, and columns predicted ones.
    counts: list[list[int]]


# These keys are Python's keywords.
_Class = TypedDict("_Class", {"class": Label})
_Bounds = TypedDict("_Bounds", {"value": Label | None, "from": Label, "to": Label}, total=False)


class ClassFigures(_Class):
    rows: int
    precision: float | None
    recall: float | None
    f1: float | None
    auc: NotRequired[float | None]
    average_precision: NotRequired[float | None]
    curve: NotRequired[list[ThresholdPoint]]


class Residuals(TypedDict):
    mean: float
    quantiles: dict[str, float]
    points: list[dict[Literal["predicted", "residual"], float]]


class WorstRow(TypedDict):
    row: int
    actual: Label | list[str] | None
    predicted: Label | list[str]
    loss: float
    values: dict[str, Label | None]


class ErrorSlice(_Bounds):
    column: str
    rows: int
    share_of_rows: float
    share_of_errors: float
    error: float
    overall_error: float


class ActionFigures(TypedDict):
    action: Label
    logged: int
    chosen: int
    coverage: float | None


@keeps_optional_keys
class Breakdown(TypedDict, total=False):
    rows: Literal["train", "validation", "test"]
    confusion_matrix: ConfusionMatrix
    per_class: list[ClassFigures]
    curve: list[ThresholdPoint]
    calibration: list[dict[Literal["rows", "predicted", "observed"], float]]
    residuals: Residuals
    worst_rows: list[WorstRow]
    error_slices: list[ErrorSlice]
    cluster_rows: list[int]
    epsilon: float
    log_epsilon: float
    baselines: dict[str, Metrics]
    with_repeats: Metrics
    episodes: int
    episodes_cut_off: int
    mean_steps: float
    actions: list[ActionFigures]
