"""What every task provides, and the parts of a train request and a report that all share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, Protocol, Self, cast

from pydantic import Field, model_validator

from models.arrays import State
from models.errors import InputError, quote
from models.features.inputs import Input, Inputs, Rows
from models.run import Run
from models.shapes import Record, Strict
from models.tables.columns import Names, Profile, fold
from models.tasks.recommend.events import Past, Updates
from models.tasks.recommend.scale import Scale

if TYPE_CHECKING:
    from models.family import Family
    from models.tables.table import Table

Label = bool | int | float | str
DatasetId = Annotated[str, Field(pattern=r"^[^\x00]{1,100}$")]
Metrics = dict[str, float | None]


class Split(Strict):
    validation: float = Field(0.2, ge=0, le=0.9)
    """The share of rows on which settings are chosen."""
    test: float = Field(0.2, ge=0, le=0.9)
    """The share of rows that only report."""
    time: str | None = None
    """Train on the earliest rows by this column, and test on the latest."""
    group: str | None = None
    """Keep rows with one value of this column on one side. Default: an id column that repeats."""

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.validation + self.test > 0.9:
            raise ValueError("validation and test may take 0.9 of the rows together")
        if self.time and self.group:
            raise ValueError("split by time or by group, not both")
        return self


class DataRequest(Strict):
    dataset: DatasetId | None = None
    """The id of an upload. Give this or `rows`."""
    rows: list[dict[str, Any]] | None = Field(None, min_length=1)
    """The table itself, stored as a dataset."""
    timeout_seconds: float | None = Field(None, gt=0)
    """Fail the job when it has run this long. The service's own limit still holds."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.dataset is None) == (self.rows is None):
            raise ValueError("give either `dataset` or `rows`")
        return self

    def dataset_ids(self) -> dict[str, str]:
        """The datasets that the job reads, by the field that names them."""
        return {"dataset": self.dataset} if self.dataset else {}


class TrainRequest(DataRequest):
    split: Split = Split()
    seed: int = Field(0, ge=0, lt=2**31)
    refit: bool = True
    """After measuring, fit the served version on all rows."""
    promote: bool = False
    """Move `live` to the new version. A model's first version is live anyway."""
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

    def check_base(self, family: str, number: int, report: "Report", profile: Profile) -> None:
        """Refuse a base that does not fit, and from now on name it by its number."""

    def user_columns(self, profiles: Mapping[str, Profile]) -> dict[str, str]:
        """For each dataset that has one, the column by which a user's rows can be erased."""
        return {}

    def weights_needed(self, profiles: Mapping[str, Profile]) -> int:
        """Roughly how many numbers the fit holds, for the service's limit on a model's size."""
        return 0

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


class Report(Signature):
    params: dict[str, Any]
    """The params, with those that were chosen on validation filled in."""
    metrics: BySplit
    baseline: BySplit
    """The same metrics for a naive answer, such as the mean or the class shares."""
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


@dataclass
class Trained:
    #: What serving needs.
    state: State
    #: What only jobs need, such as fingerprints of the training rows.
    archive: State
    report: Report


@dataclass(slots=True, frozen=True)
class PredictOptions:
    threshold: float | None = None
    #: For a recommender: looks up what some users did since training.
    pasts: Callable[[Sequence[str]], Mapping[str, Past]] = lambda _: {}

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


#: The fields of an answer that do not have an entry per row.
SHARED_FIELDS = frozenset({"model", "version", "warnings", "classes", "actions"})


class Answer(Record):
    model: str
    version: int
    warnings: list[str]


@dataclass(frozen=True)
class Task:
    name: str
    answer: type[Answer]
    load: Callable[["Family", State], Predictor]
    #: The module that implements `Training`.
    module: str

    def training(self) -> Training:
        return cast(Training, import_module(self.module))
