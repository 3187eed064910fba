"""What every task provides, and the parts of a train request and a report that all share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol, Self, cast

from pydantic import ConfigDict, Field, ValidationError, model_validator

from models.arrays import Array, State
from models.errors import InputError, quote
from models.features.inputs import Input, Inputs, Rows
from models.run import Run
from models.shapes import Record, Strict
from models.tables.columns import ColumnType, Names, Profile, fold
from models.tasks.recommend.events import Past, Updates
from models.tasks.recommend.scale import Scale
from models.tasks.search import Leaderboard, Range, Search

if TYPE_CHECKING:
    from models.family import Family
    from models.tables.table import Table

Label = bool | int | float | str
DatasetId = Annotated[str, Field(pattern=r"^[^\x00]{1,100}$")]
#: Below this, held-out rows would cost more than their figures are worth.
FEWEST_ROWS_TO_SPLIT = 30
Metrics = dict[str, float | None]


def as_loss(metric: str, value: float) -> float:
    """The metric with a sign that makes lower better."""
    return (
        value if metric.endswith(("loss", "error", "cost", "mse", "mae", "mean_score")) else -value
    )


class Split(Strict):
    validation: float = Field(0.2, ge=0, le=0.9)
    """The share of rows on which settings are chosen."""
    test: float = Field(0.2, ge=0, le=0.9)
    """The share of rows that only report."""
    time: str | None = None
    """Train on the earliest rows by this column, and test on the latest."""
    group: str | None = None
    """Keep rows with one value of this column on one side. Default: an id column that repeats."""
    folds: int | None = Field(None, ge=0, le=20)
    """Also cross-validate. Default: 5 folds on up to 1,000 rows, for the quick families."""

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.validation + self.test > 0.9:
            raise ValueError("validation and test may take 0.9 of the rows together")
        if self.time and self.group:
            raise ValueError("split by time or by group, not both")
        return self


class JobRequest(Strict):
    timeout_seconds: float | None = Field(None, gt=0)
    """Fail the job when it has run this long. The service's own limit still holds."""

    def dataset_ids(self) -> dict[str, str]:
        """The datasets that the job reads, by the field that names them."""
        return {}


class DataRequest(JobRequest):
    dataset: DatasetId | None = None
    """The id of an upload. Give this or `rows`."""
    rows: list[dict[str, Any]] | None = Field(None, min_length=1)
    """The table itself, stored as a dataset."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.dataset is None) == (self.rows is None):
            raise ValueError("give either `dataset` or `rows`")
        return self

    def dataset_ids(self) -> dict[str, str]:
        return {"dataset": self.dataset} if self.dataset else {}


class TrainRequest(DataRequest):
    split: Split = Split()
    types: dict[str, ColumnType] = {}
    """Types for columns of the dataset, in place of those from its upload."""
    seed: int = Field(0, ge=0, lt=2**31)
    refit: bool = True
    """After measuring, fit the served version on all rows."""
    promote: bool | Literal["if_better"] = False
    """Move `live` to the new version: always, or if it is better on rows that both never saw.
    A model's first version is live anyway."""
    search: Search | None = None
    """Try several params, and train with those that are best on validation."""
    force: bool = False
    """Promote even where that breaks callers."""
    params: Any

    def resolve(self, profiles: Mapping[str, Profile], task: str | None) -> str:
        """Check against the data, respell column names as the data does, and name the task.

        `task` is that of the model, where it has versions already.
        """
        raise NotImplementedError

    def inherit(self, live: Mapping[str, Any]) -> None:
        """Take over what outlives retraining from the request of the live version."""

    def base_version(self) -> tuple[str, str] | None:
        """For transfer learning: the model, and its version's number or alias, to start from."""
        return None

    def pretrained_base(self) -> str | None:
        """For transfer learning: a name on a model hub, or a folder. The operator must allow it."""
        return None

    def check_base(self, family: str, number: int, report: "Report", profile: Profile) -> None:
        """Refuse a base that does not fit, and from now on name it by its number."""

    def user_columns(self, profiles: Mapping[str, Profile]) -> dict[str, str]:
        """For each dataset that has one, the column by which a user's rows can be erased."""
        return {}

    def weights_needed(self, profiles: Mapping[str, Profile]) -> int:
        """Roughly how many numbers the fit holds, for the service's limit on a model's size."""
        return 0

    def search_extremes(self, profiles: Mapping[str, Profile]) -> Iterator[Self]:
        """This request with each listed value and each end of a range, all of them checked."""
        if self.search is None:
            return
        if profiles["dataset"].rows < FEWEST_ROWS_TO_SPLIT:
            raise InputError("too_few_rows", f"A search needs {FEWEST_ROWS_TO_SPLIT} rows or more.")

        def varied(name: str, value: object) -> Any:
            params = type(self.params).model_validate(self.params.model_dump() | {name: value})
            return self.model_copy(update={"params": params})

        for name, values in self.search.params.items():
            for value in (values.low, values.high) if isinstance(values, Range) else values:
                try:
                    variant = varied(name, value)
                except ValidationError as error:
                    reason = error.errors()[0]["msg"]
                    detail = f"`search.params.{name}` cannot be {quote(value)}: {reason}."
                    raise InputError("invalid_request", detail) from None
                if variant.base_version() != self.base_version():
                    raise InputError("invalid_request", "A search cannot vary the base version.")
                variant.resolve(profiles, None)
                yield variant
            if isinstance(values, Range) and values.whole is None:
                try:
                    varied(name, (values.low + min(values.high, values.low + 1)) / 2)
                    values.whole = False
                except ValidationError:
                    values.whole = True

    def resolve_split(self, profile: Profile) -> None:
        if self.split.group is not None:
            self.split.group = profile.column(self.split.group).name
        if self.split.time is not None:
            column = profile.column(self.split.time)
            if column.type not in ("number", "datetime") or column.missing:
                raise InputError(
                    "invalid_split",
                    f"A time split needs a date or number in each row of {quote(column.name)}.",
                )
            self.split.time = column.name


class Signature(Record):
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

    def breaks_callers_of(self, old: "Signature") -> list[str]:
        """Each reason why a request that fits `old` could fail here, or mean something else."""
        before = {spec.name: spec for spec in old.inputs}
        names, reasons = Names(list(before)), []
        for spec in self.inputs:
            if (name := names.find(spec.name)) is None:
                reasons.append(f"it needs the new input {quote(spec.name)}")
            elif spec.type != before[name].type and spec.type not in ("category", "text"):
                reasons.append(f"the input {quote(name)} becomes a {spec.type}")
        if list(map(fold, self.targets())) != list(map(fold, old.targets())):
            reasons.append(f"it predicts {quote(self.target)}, not {quote(old.target)}")
        if self.positive != old.positive:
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


class Report(Signature):
    params: dict[str, Any]
    """The params, with those that were chosen on validation filled in."""
    metrics: BySplit
    baseline: BySplit
    """The same metrics for a naive answer, such as the mean or the class shares."""
    objective: str
    """The metric by which a search chooses."""
    intervals: dict[str, tuple[float, float]] = {}
    """95% intervals of the metrics on the rows that `evaluation.rows` names."""
    cross_validation: CrossValidation | None = None
    checks: list[Check] = []
    """Reasons to doubt the figures. Each is among the warnings too."""
    importances: list[Importance] = []
    search: Leaderboard | None = None
    metrics_describe: str
    """Which fit the figures are from."""
    rows: dict[str, int]
    left_out: dict[str, str] = {}
    """Columns that were not used, each with the reason."""
    warnings: list[str] = []
    evaluation: dict[str, Any] = {}
    """The task's closer look at the held-out rows, such as a confusion matrix."""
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
    evaluation: dict[str, Any] = {}
    warnings: list[str] = []


def seen_warnings(seen: int, rows: int) -> list[str]:
    warning = f"{seen} of {rows} rows were seen in training, which flatters `metrics`."
    return [f"{warning} `unseen_metrics` leaves them out."] if seen else []


@dataclass
class Fit:
    """What a family's `fit` returns."""

    #: What the family's `load` gets.
    weights: State
    #: Params that repeat this fit without validation rows.
    params: Any
    #: How many numbers one encoded row takes.
    width: int = 1
    #: What was learned. The report shows those of the served fit.
    details: dict[str, Any] = field(default_factory=dict)
    #: How the params were chosen. The report shows those of the fit that had validation rows.
    choices: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    #: Weights that only jobs need.
    archive: State = field(default_factory=dict)


@dataclass(frozen=True)
class Stored:
    """A version's weights."""

    state: State
    archive: State


@dataclass(frozen=True)
class Order:
    """A training to carry out."""

    family: "Family"
    task: str
    request: Any
    #: By the field of the request that names each.
    tables: Mapping[str, "Table"]
    updates: Updates = field(default_factory=Updates)
    #: The version that `request.base_version()` names.
    base: Stored | None = None
    #: Takes the place of the family's fit, where the table is only a sample of the data.
    fit_elsewhere: Callable[..., Fit] | None = None


@dataclass
class Trained:
    #: What serving needs.
    state: State
    #: What only jobs need, such as fingerprints of the training rows.
    archive: State
    report: Report
    #: The fit before the refit, and the rows that it did not learn from, where there are any.
    held_out: Callable[[], tuple[Stored, "Table"]] | None = None


@dataclass
class Scored:
    """A version's answers for a table, from which the metrics of any part of it follow."""

    #: Increasing keys of the rows, equal for every version that scores the same table.
    positions: Array
    seen: Array
    metrics: Callable[[Array], Metrics]
    #: The metrics that decide a comparison, the preferred first.
    deciders: tuple[str, ...]
    #: Where rows are not independent: what each belongs to.
    units: Array | None = None


@dataclass(slots=True, frozen=True)
class PredictOptions:
    threshold: float | None = None
    explain: bool = False
    #: For a recommender: looks up what some users did since training.
    pasts: Callable[[Sequence[str]], Mapping[str, Past]] = lambda _: {}

    def refuse_explain(self) -> None:
        if self.explain:
            raise InputError(
                "not_explainable", "Explanations are for models that read a table's row."
            )

    def refuse_threshold(self) -> None:
        if self.threshold is not None:
            raise InputError("invalid_request", "`threshold` is for models with two classes.")


class Predictor(Protocol):
    inputs: Inputs

    def predict(self, rows: Rows, options: PredictOptions) -> dict[str, Any]:
        """The fields of the answer, each with one entry per row or per class."""
        ...


class Training(Protocol):
    """The heavy half of a task."""

    def train(self, order: Order, run: Run) -> Trained: ...

    def evaluate(self, predictor: Any, archive: State, table: "Table") -> Evaluation: ...

    def score(self, predictor: Any, archive: State, table: "Table") -> Scored: ...


#: The fields of an answer that do not have an entry per row.
SHARED_FIELDS = frozenset({"model", "version", "warnings", "classes", "actions"})


class Explanation(Record):
    of: Literal["prediction", "probability", "log_odds", "logit", "distance", "coordinate", "score"]
    label: Label | None
    """The class or cluster whose output this is."""
    output: float
    base: float
    """The output for typical rows. With the contributions it adds up to `output`."""
    contributions: dict[str, float]


class Answer(Record):
    model: str
    version: int
    warnings: list[str]


class RowAnswer(Answer):
    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    explanations: list[Explanation] | None = None
    """One per row, where `explain` asks."""


@dataclass(frozen=True)
class Task:
    name: str
    answer: type[Answer]
    load: Callable[["Family", State], Predictor]
    #: The module that implements `Training`.
    module: str

    def training(self) -> Training:
        return cast(Training, import_module(self.module))
