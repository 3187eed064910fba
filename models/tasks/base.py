"""The contract of a task: its predictor, its answer, and where its training is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Protocol, cast

from pydantic import ConfigDict

from models.arrays import Array
from models.errors import InputError
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.metrics import Metrics
from models.shapes import Record
from models.tasks.breakdown import Label
from models.tasks.recommend.events import UserEvents
from models.tasks.reports import Evaluation

if TYPE_CHECKING:
    from models.family import Family
    from models.tables.table import Table
    from models.training.data import TrainingData, TrainingSpec


@dataclass
class ScoredRows:
    """A version's answers for a table, from which the metrics of any part of it follow."""

    #: Increasing keys of the rows, equal for every version that scores the same table.
    positions: Array
    seen: Array
    metrics: Callable[[Array], Metrics]
    #: The metrics that may decide a comparison, the preferred first, each with the settings that
    #: it depends on. The first that both versions define alike does.
    deciders: dict[str, object]
    #: Where rows are not independent: each one's group, period or user.
    units: Array | None = None


def shared_deciders(first: dict[str, object], second: dict[str, object]) -> list[str]:
    """Those that both versions define alike, in the second's order."""
    return [name for name, settings in second.items() if name in first and first[name] == settings]


@dataclass(slots=True, frozen=True)
class PredictOptions:
    threshold: float | None = None
    explain: bool = False
    #: For a regression: the share of actual values that each row's interval should hold.
    interval: float | None = None
    #: For a recommender: looks up what some users did since training.
    events_by_user: Callable[[Sequence[str]], Mapping[str, UserEvents]] = lambda _: {}

    def refuse_explain(self) -> None:
        if self.explain:
            raise InputError(
                "not_explainable", "Explanations are for models that read a table's row."
            )

    def refuse_interval(self) -> None:
        if self.interval is not None:
            raise InputError("invalid_request", "`interval` is for regressions on a table.")

    def refuse_threshold(self) -> None:
        if self.threshold is not None:
            raise InputError("invalid_request", "`threshold` is for models with two classes.")


class Predictor(Protocol):
    inputs: Inputs

    def predict(self, rows: Rows, options: PredictOptions) -> dict[str, Any]:
        """The fields of the answer, each with one entry per row or per class."""


class Evaluator(Protocol):
    """Measures a stored version on a table."""

    def evaluate(self, predictor: Any, archive: Any, table: Table) -> Evaluation: ...

    def score(self, predictor: Any, archive: Any, table: Table) -> ScoredRows: ...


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
    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    model: str
    version: int
    warnings: list[str]
    ids: list[str] | None = None
    """Where the prediction log is on, and a row has no key: what outcomes name each row by."""


class RowAnswer(Answer):
    explanations: list[Explanation] | None = None
    """One per row, where `explain` asks."""


@dataclass(frozen=True)
class Task:
    name: str
    answer: type[Answer]
    #: From the family, the task's state and the family's weights.
    load: Callable[[Family, Any, Any], Predictor]
    #: Has the modules `training` and `evaluation`, which only jobs import.
    package: str

    def training_data(self) -> Callable[[TrainingSpec], TrainingData]:
        return cast("type[TrainingData]", import_module(f"{self.package}.training").DATA)

    def evaluator(self) -> Evaluator:
        return cast(Evaluator, import_module(f"{self.package}.evaluation"))
