"""What the driver needs from a task: its data, ready to be split, fitted on and measured."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

import numpy as np

from models.arrays import Array, State
from models.artifact import Artifact
from models.family import Family, Fit
from models.features.rows import PreparedCells
from models.metrics import Metrics
from models.tables.table import Table
from models.tasks.recommend.events import FeedbackUpdates
from models.tasks.reports import Check, Importance, Signature
from models.training.split import Parts, SplitKeys, Splitter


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

    def varied(self, params: Mapping[str, Any], family: Family | None = None) -> TrainingSpec:
        """With other params, and perhaps another family that takes over the request."""
        family = family or self.family
        fields = self.request.model_dump(include=set(family.request.model_fields) - {"search"})
        request = family.request.model_validate(fields | {"params": params})
        return replace(self, family=family, request=request)

    def read(self) -> TrainingData:
        return self.family.task(self.task).training_data()(self)


class Findings(TypedDict, total=False):
    """The fields of a `Report` that a task adds."""

    intervals: dict[str, tuple[float, float]]
    evaluation: dict[str, Any]
    importances: list[Importance]
    left_out: dict[str, str]
    checks: list[Check]
    warnings: list[str]
    details: dict[str, Any]


@dataclass(frozen=True)
class Measurement:
    objective: str
    #: Both by the name of a part.
    metrics: dict[str, Metrics]
    baseline: dict[str, Metrics]
    #: A function, as trials have no use for them.
    findings: Callable[[], Findings]
    #: Replaces entries of the stored state with what was chosen after the fit, such as a threshold.
    tuned: State = field(default_factory=dict)


class TrainingData[Train = Any, Validation = Any](ABC):
    """Rows are named by their increasing positions among the `keys.count` usable ones."""

    spec: TrainingSpec
    keys: SplitKeys
    #: For the report: rows that were left out or added, by the reason.
    row_counts: dict[str, int]
    warnings: list[str]

    def split(self, splitter: Splitter) -> Parts:
        return splitter(self.keys)

    def learnable(self) -> Array:
        """The rows of the refit."""
        return np.arange(self.keys.count)

    @abstractmethod
    def examples(
        self, params: Any, train: Array, validation: Array
    ) -> tuple[Train, Validation | None, Any]:
        """The first three arguments of the family's `fit`."""

    @abstractmethod
    def state(self, examples: Train, fit: Fit) -> Mapping[str, Any]:
        """What the task's predictor needs, beside the family's name and weights."""

    @abstractmethod
    def measure(self, predictor: Any, fit: Fit, parts: Parts) -> Measurement: ...

    @abstractmethod
    def archive(self, fit: Fit, rows: Array) -> Mapping[str, Any]:
        """What the task's `Evaluator` needs to know of a fit that learned from these rows."""

    @abstractmethod
    def signature(self, state: Any) -> Signature: ...

    def reference(self, rows: Array) -> State:
        """State that only the served fit has, such as the histograms for drift."""
        return {}

    def for_comparison(self, state: State, parts: Parts) -> tuple[State, Table] | None:
        """The measured fit's state, with no trace of the held-out rows, and those as a table."""
        return None
