"""The parts of a report, an evaluation and a comparison that all tasks share."""

from typing import Annotated, Any, Literal

from models.errors import quote, quote_all
from models.metrics import Metrics
from models.shapes import DescribedAs, Record
from models.tables.columns import Input, Names, fold
from models.tasks.breakdown import Breakdown, Label
from models.tasks.recommend.scale import Scale
from models.tasks.search import Leaderboard


class Signature(Record, frozen=True):
    """What callers depend on."""

    inputs: list[Input]
    target: str | list[str] | None = None
    classes: list[Label] | None = None
    positive: Label | None = None
    threshold: float | None = None
    feedback: Scale | None = None
    """For a recommender: the kind and range of its ratings."""
    evaluation_columns: list[str] = []
    """What an evaluation needs beside the inputs and the target."""

    def targets(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else self.target or []

    def has_target_of(self, other: Signature) -> bool:
        return list(map(fold, self.targets())) == list(map(fold, other.targets()))

    def breaks_callers_of(self, old: Signature) -> list[str]:
        """Each reason why a request that fits `old` could fail here, or mean something else."""
        before = {spec.name: spec for spec in old.inputs}
        names, reasons = Names(list(before)), []
        for spec in self.inputs:
            if (name := names.find(spec.name)) is None:
                reasons.append(f"it needs the new input {quote(spec.name)}")
            elif spec.type != before[name].type and spec.type not in ("category", "text"):
                reasons.append(f"the input {quote(name)} becomes a {spec.type}")
        if not self.has_target_of(old):
            reasons.append(f"it predicts {quote(self.target)}, not {quote(old.target)}")
        now, then = (x.classes or [] for x in (self, old))
        if bool(now) != bool(then):
            reasons.append(
                "it gives classes, not numbers" if now else "it gives numbers, not classes"
            )
        elif not isinstance(self.target, list):
            if added := [label for label in now if label not in then]:
                reasons.append(f"it has the new classes {quote_all(added)}")
            if lost := [label for label in then if label not in now]:
                reasons.append(f"it lacks the classes {quote_all(lost)}")
        if self.positive != old.positive and len(now) == len(then):
            reasons.append(
                f"its positive class is {quote(self.positive)}, not {quote(old.positive)}"
            )
        if self.feedback and old.feedback and self.feedback.kind != old.feedback.kind:
            reasons.append(f"it takes {self.feedback.kind} feedback, not {old.feedback.kind}")
        return reasons


class BySplit(Record):
    train: Metrics = {}
    validation: Metrics = {}
    test: Metrics = {}


class SplitReport(Record):
    method: Literal["random", "time", "group", "column", "none"]
    column: str | None = None
    origins: int = 0
    """By time: the number of fits, each on all rows before some moment, that predicted the test."""
    description: str
    """Which split was made, and why."""


class CrossValidation(Record):
    folds: int
    mean: Metrics
    std: Metrics


class Check(Record):
    code: str
    detail: str
    columns: list[str] = []


class Importance(Record):
    column: str
    loss_increase: float
    """What the task's loss gains on held-out rows when the column is shuffled."""
    share: float


class DependencePoint(Record):
    value: Label
    prediction: float


class PartialDependence(Record):
    column: str
    label: Label | None
    """The class whose probability the curve shows."""
    points: list[DependencePoint]
    """The mean prediction for some training rows, with the column set to each value."""


class Figures(Record):
    metrics: Metrics
    intervals: dict[str, tuple[float, float]]


class IntervalCheck(Record):
    level: float
    coverage: float
    """The share of test rows within intervals that were calibrated without them."""
    mean_width: float


class Difference(Record):
    first: float
    second: float
    difference: float
    """The second less the first."""
    interval: tuple[float, float] | None
    """The 95% interval of the difference."""


class Comparison(Record):
    rows: int
    """Those that neither version learned from. Only they are compared."""
    rows_seen_in_training: int
    metric: str
    """The one that decides."""
    second_is_better: bool
    significant: bool
    """Whether the interval of `metric` leaves out 0."""
    metrics: dict[str, Difference]


class Report(Signature, frozen=True):
    params: dict[str, Any]
    """The params, with those that were chosen on validation filled in."""
    metrics: BySplit
    baseline: BySplit
    """The same metrics for a naive answer, such as the mean or the class shares."""
    objective: str
    """The metric by which searches, checks, diagnoses and promotions judge."""
    intervals: dict[str, tuple[float, float]] = {}
    """95% intervals of the metrics on the rows that `evaluation.rows` names."""
    cross_validation: CrossValidation | None = None
    checks: list[Check] = []
    """Reasons to doubt the figures. Each is among the warnings too."""
    importances: list[Importance] = []
    partial_dependence: list[PartialDependence] = []
    """How the served version's prediction moves with each of the most important columns."""
    prediction_intervals: IntervalCheck | None = None
    unweighted: Figures | None = None
    """With row weights: the figures without them, to which outcomes are held."""
    latency_ms: float | None = None
    """What reading and predicting one row took where the version was trained, without HTTP."""
    search: Leaderboard | None = None
    metrics_describe: str
    """Which fit the figures are from."""
    split: SplitReport | None = None
    """Null where an earlier release trained the version."""
    rows: dict[str, int]
    left_out: dict[str, str] = {}
    """Columns that were not used, each with the reason."""
    warnings: list[str] = []
    evaluation: Annotated[dict[str, Any], DescribedAs(Breakdown)] = {}
    """What the task shows of the held-out rows, such as a confusion matrix."""
    details: dict[str, Any] = {}
    """What the family learned, such as coefficients."""


class Evaluation(Record):
    rows: int
    metrics: Metrics
    baseline: Metrics
    intervals: dict[str, tuple[float, float]] = {}
    """95% intervals of `metrics`."""
    rows_seen_in_training: int
    unseen_metrics: Metrics
    """The metrics on the rows that the version did not learn from."""
    rows_without_target: int = 0
    evaluation: Annotated[dict[str, Any], DescribedAs(Breakdown)] = {}
    warnings: list[str] = []


def seen_warnings(seen: int, rows: int) -> list[str]:
    warning = f"{seen} of {rows} rows were seen in training, which flatters `metrics`."
    return [f"{warning} `unseen_metrics` leaves them out."] if seen else []
