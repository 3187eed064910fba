"""What the driver needs from a task: its data, ready to be split, fitted on and measured."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypedDict

import numpy as np

from models.arrays import Array, State
from models.artifact import Artifact
from models.family import Family, Fit, Outputs
from models.features.rows import PreparedCells
from models.metrics import Metrics
from models.run import Run
from models.tables.table import Table
from models.tasks.recommend.events import FeedbackUpdates
from models.tasks.reports import (
    Check,
    Figures,
    Importance,
    IntervalCheck,
    PartialDependence,
    Signature,
)
from models.training.split import Holdout, Parts, SplitKeys


@dataclass(frozen=True)
class TrainingSpec:
    family: Family
    task: str
    request: Any
    #: By the field of the request that names each.
    tables: Mapping[str, Table]
    updates: FeedbackUpdates = field(default_factory=FeedbackUpdates)
    #: The version that `request.base_version()` names.
    base: Artifact | None = None
    #: Shared with every trial that is made from this spec.
    cache: PreparedCells = field(default_factory=dict)
    #: Shared likewise: what the task has derived from the tables, such as their split.
    plans: dict[object, Any] = field(default_factory=dict)
    #: Whether the tables are a sample of one that is on a cluster.
    on_cluster: bool = False
    #: The live version's state, where `request.follows_live()` and there is one.
    live: State | None = None

    def varied(self, params: Mapping[str, Any], family: Family | None = None) -> TrainingSpec:
        """With other params, and perhaps another family that takes over the request."""
        family = family or self.family
        fields = self.request.model_dump(include=set(family.request.model_fields) - {"search"})
        if self.task in ("classification", "regression"):
            fields["task"] = self.task  # The request leaves out one that was guessed.
        request = family.request.model_validate(fields | {"params": params})
        return replace(self, family=family, request=request)

    def read(self) -> TrainingData:
        return self.family.task(self.task).training_data()(self)


class ReportFields(TypedDict, total=False):
    """The fields of a `Report` that a task adds."""

    intervals: dict[str, tuple[float, float]]
    evaluation: dict[str, Any]
    importances: list[Importance]
    partial_dependence: list[PartialDependence]
    prediction_intervals: IntervalCheck | None
    unweighted: Figures
    latency_ms: float
    left_out: dict[str, str]
    checks: list[Check]
    warnings: list[str]
    details: dict[str, Any]


class ExtraOutputs(NamedTuple):
    """Held-out outputs of further fits, which a task may pool with those of the measured fit."""

    #: For the test rows, from rolling origins.
    from_origins: Outputs | None = None
    #: For the other rows, from cross-validation.
    out_of_fold: Outputs | None = None


@dataclass(frozen=True)
class Measurement:
    objective: str
    #: Both by the name of a part.
    metrics: dict[str, Metrics]
    baseline: dict[str, Metrics]
    #: Computed on demand, as a search's trials do not need them.
    findings: Callable[[], ReportFields]
    #: Replaces entries of the stored state with what was chosen after the fit, such as a threshold.
    tuned: State = field(default_factory=dict)
    validation: Outputs | None = None
    #: For rows that the fit which gave them had not learned from.
    held_out: Outputs | None = None


class TrainingData[Train = Any, Validation = Any](ABC):
    """A task's side of training. `rows` are increasing positions among the usable rows.

    For each fit the driver calls `examples`, the family's `fit`, `completed` and `state`. It then
    reloads the weights for `measure`. The served fit also gets `reference` and `archive`.
    """

    spec: TrainingSpec
    keys: SplitKeys
    #: For the report: rows that were left out or added, by the reason.
    row_counts: dict[str, int]
    warnings: list[str]

    def split(self, splitter: Holdout) -> Parts:
        return splitter(self.keys)

    def learnable(self) -> Array:
        """The rows of the refit."""
        return np.arange(self.keys.count)

    @abstractmethod
    def examples(self, params: Any, parts: Parts) -> tuple[Train, Validation | None, Any]:
        """The first three arguments of the family's `fit`."""

    def completed(self, fit: Fit, validation: Validation | None, parts: Parts, run: Run) -> Fit:
        """Add the params that the task chooses after the family's fit, such as a blend."""
        return fit

    @abstractmethod
    def state(self, examples: Train, fit: Fit) -> Mapping[str, Any]:
        """What the task's predictor needs, beside the family's name and weights."""

    @abstractmethod
    def measure(
        self, predictor: Any, fit: Fit, parts: Parts, extra: ExtraOutputs
    ) -> Measurement: ...

    def outputs(self, predictor: Any, rows: Array) -> Outputs:
        """Needed where `keys.pools_origins` is set."""
        raise NotImplementedError

    def effective_share(self) -> float:
        """Kish's effective sample size under row weights, as a share of the rows."""
        return 1.0

    def has_rare_class(self, validation: Array) -> bool:
        return False

    @abstractmethod
    def archive(self, fit: Fit, rows: Array, tuned_on: Array) -> Mapping[str, Any]:
        """What the task's `Evaluator` needs to know of a fit that learned from `rows`."""

    @abstractmethod
    def signature(self, state: Any) -> Signature: ...

    def numbered(
        self, fit: Fit, state: State, measured: State, findings: ReportFields
    ) -> tuple[Fit, State]:
        """The served fit with its answers numbered for callers, and what its request must record.

        `findings`, which are of the `measured` fit, are numbered alike.
        """
        return fit, {}

    def reference(self, rows: Array, served: Callable[[], Any], held_out: Outputs | None) -> State:
        """State that only the served fit has, such as the histograms for drift.

        `served` loads its predictor, and `held_out` is that of the `Measurement`.
        """
        return {}

    def describe_served(
        self, rows: Array, served: Callable[[], Any], found: ReportFields
    ) -> ReportFields:
        """More findings, of the served fit, which learned from `rows`."""
        return {}

    def seen_by(self, version: Artifact, rows: Array) -> Array:
        """Which of some rows another version was fitted or tuned on."""
        return np.zeros(len(rows), bool)

    def for_comparison(
        self, state: State, learned: Array, test: Array
    ) -> tuple[State, Table] | None:
        """A fit's state with no trace of rows that it did not learn from, and the test rows."""
        return None
