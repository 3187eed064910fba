"""What every task provides, and what passes between it and the service."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Protocol, cast

from pydantic import ConfigDict

from models.arrays import Array, State
from models.errors import InputError
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.run import Run
from models.shapes import Record
from models.tasks.recommend.events import Past, Updates
from models.tasks.reports import Evaluation, Label, Metrics, Report

if TYPE_CHECKING:
    from models.family import Family
    from models.tables.table import Table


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

    family: Family
    task: str
    request: Any
    #: By the field of the request that names each.
    tables: Mapping[str, Table]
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
    held_out: Callable[[], tuple[Stored, Table]] | None = None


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

    def evaluate(self, predictor: Any, archive: State, table: Table) -> Evaluation: ...

    def score(self, predictor: Any, archive: State, table: Table) -> Scored: ...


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
    load: Callable[[Family, State], Predictor]
    #: The module that implements `Training`.
    module: str

    def training(self) -> Training:
        return cast(Training, import_module(self.module))
