"""The part of a tabular task that differs from the others: its target, answer and metrics."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from models.arrays import Array, State
from models.insight.reference import Tracked
from models.metrics import Metrics, weights_of
from models.tasks.base import PredictOptions
from models.tasks.reports import Check
from models.training.split import Parts

if TYPE_CHECKING:
    from models.features.inputs import Inputs
    from models.features.rows import Rows
    from models.tables.table import Table
    from models.tasks.tabular.labels import Labels


class ExplainedOutput(NamedTuple):
    """Which output of each row an explanation is about."""

    of: str
    columns: Array
    labels: list[Any]
    #: -1 where the model's one logit is that of the other class.
    sign: float = 1.0


class Head(ABC):
    """`outputs` are the estimator's, shaped (rows, outputs), and `y` comes from `targets`.

    `weights` are the rows' own, all above 0. Only a supervised head is ever given any.
    """

    #: The metric by which fits are compared. Lower is better.
    loss: ClassVar[str]
    #: Whether every row that is learned from has a target to predict.
    is_supervised: ClassVar[bool] = False
    #: Whether the answer is one number, around which an interval can be given.
    has_intervals: ClassVar[bool] = False
    #: The field of an answer that has the outputs which `metrics` needs, given a target.
    outputs_field: ClassVar[str] = "predictions"
    #: Where the target is one column of classes.
    labels: Labels | None = None

    @property
    def objective(self) -> str:
        """The metric that decides a search or a comparison."""
        return self.loss

    def deciders(self) -> dict[str, object]:
        """The metrics that may decide a comparison. See `ScoredRows.deciders`."""
        return dict.fromkeys((self.objective, self.loss))

    def __init__(self, state: State) -> None:
        self.state = state
        #: Set by the predictor, for answers that name inputs.
        self.input_names: list[str] = []

    @classmethod
    @abstractmethod
    def fit(cls, table: Table, request: Any) -> Self: ...

    @abstractmethod
    def targets(self, table: Table) -> Array:
        """Numbers or class codes, shaped (rows,) or (rows, labels), with NaN for no target."""

    @abstractmethod
    def answer(self, outputs: Array, options: PredictOptions) -> dict[str, Any]: ...

    @abstractmethod
    def metrics(self, y: Array, outputs: Array, weights: Array | None = None) -> Metrics: ...

    def tracked(self, outputs: Array) -> Tracked | None:
        """The part of the answer that is monitored for drift, given the outputs of some rows."""
        return None

    def check_labels(self, table: Table) -> list[str]:
        """For another table than training's: refuse labels that were respelled, or warn of new."""
        return []

    def row_weights(
        self, y: Array, class_weight: str | dict[str, float] | None, weights: Array | None = None
    ) -> Array | None:
        return weights

    def trials(self, y: Array, outputs: Array) -> dict[str, float]:
        """For binomial intervals: the denominator of each metric, where it is not all rows."""
        return {}

    def intervals(
        self,
        y: Array,
        outputs: Array,
        whole: Metrics,
        units: Array | None,
        weights: Array | None = None,
        **options: int,
    ) -> dict[str, tuple[float, float]]:
        from models.insight.intervals import intervals  # Serving needs no SciPy.

        def metrics(some: Array) -> Metrics:
            return self.metrics(y[some], outputs[some], weights_of(weights, some))

        return intervals(whole, metrics, len(y), units, self.trials(y, outputs), **options)

    def mean_loss(self, y: Array, outputs: Array, weights: Array | None = None) -> float:
        return self.metrics(y, outputs, weights)[self.loss] or 0.0

    def row_errors(self, y: Array, outputs: Array) -> tuple[Array, Array] | None:
        """Each row's error, and its loss, by which the worst rows are picked."""
        return None

    def actual(self, y: Any) -> Any:
        """One row's target as the user wrote it."""
        return float(y)

    def explained(self, outputs: Array, logits: bool) -> ExplainedOutput:
        return ExplainedOutput(
            "prediction", np.zeros(len(outputs), np.int64), [None] * len(outputs)
        )

    def followed_outputs(self) -> dict[int, Any]:
        """The outputs that get a curve of partial dependence, each with its label."""
        return {}

    def checks(self, inputs: Inputs, rows: Rows, y: Array) -> list[Check]:
        return []

    def check_answers(self, every_y: Array, y: Array, outputs: Array) -> list[Check]:
        """Given the whole table's targets, and the targets and outputs of held-out rows."""
        return []

    def signature(self) -> dict[str, Any]:
        return {}

    def strata(self, y: Array) -> Array | None:
        return None

    def learnable(self, y: Array) -> Array:
        """Which rows a fit may learn from."""
        return np.ones(len(y), bool)

    def adjust_split(self, parts: Parts, y: Array) -> Parts:
        return parts

    def naive_output(self, y: Array, weights: Array | None = None) -> Array | None:
        """The best output that ignores the features."""
        return None

    def tuned(self, y: Array, outputs: Array, weights: Array | None = None) -> Self:
        """This head with whatever it chooses on validation rows."""
        return self

    def tuned_out_of_fold(self, y: Array, outputs: Array, weights: Array | None = None) -> Self:
        """A tuned head, given also the out-of-fold outputs of all rows but the test's."""
        return self

    def breakdown(self, y: Array, outputs: Array, weights: Array | None = None) -> dict[str, Any]:
        return {}

    def warnings(self, y: Array) -> list[str]:
        return []

    def baseline(
        self, y: Array, outputs: Array, naive: Array | None, weights: Array | None = None
    ) -> Metrics:
        return {} if naive is None else self.metrics(y, np.tile(naive, (len(y), 1)), weights)
