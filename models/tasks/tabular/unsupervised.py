"""Clustering and projection, which have no target.

Their estimators end each row of outputs with two squared distances: from the row to what
stands for it, and from the row to the mean of the training rows, which is the baseline.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator

from models.arrays import Array
from models.insight.reference import Tracked
from models.metrics import Metrics, finite, ratio
from models.shapes import Strict
from models.tables.columns import Profile
from models.tasks.base import PredictOptions, RowAnswer
from models.tasks.tabular.head import ExplainedOutput, Head
from models.tasks.tabular.predictor import tabular_task
from models.tasks.tabular.requests import TabularRequest

if TYPE_CHECKING:
    from models.tables.table import Table


class _UnsupervisedRequest(TabularRequest):
    task: str

    def resolve(self, profiles: Mapping[str, Profile], task: str | None) -> str:
        self.resolve_features(profiles["dataset"])
        return self.task


class Numbering(Strict):
    clusters: str = Field(max_length=100)
    """A digest of which rows lie together."""
    numbers: list[int] = Field(max_length=1_000)
    """The number of each cluster, the largest first."""

    @field_validator("numbers")
    @classmethod
    def _has_each_once(cls, numbers: list[int]) -> list[int]:
        if sorted(numbers) != list(range(len(numbers))):
            raise ValueError("count from 0, and give each number once")
        return numbers


class ClusteringRequest(_UnsupervisedRequest):
    task: Literal["clustering"] = "clustering"
    numbering: Numbering | None = None
    """Filled in for a version, so that its request repeats its numbers. It holds only where the
    same clusters are found. Others take the numbers of the live version's that they match."""

    def follows_live(self) -> bool:
        return True


class ProjectionRequest(_UnsupervisedRequest):
    task: Literal["projection"] = "projection"


class ClusteringAnswer(RowAnswer):
    predictions: list[int]
    distances: list[list[float]]
    """For each row, to each centre, on the scaled features."""


class ProjectionAnswer(RowAnswer):
    predictions: list[list[float]]


class _UnsupervisedHead(Head):
    @classmethod
    def fit(cls, table: Table, request: Any) -> Self:
        return cls({})

    def targets(self, table: Table) -> Array:
        return np.zeros(len(table))

    def metrics(self, y: Array, outputs: Array, weights: Array | None = None) -> Metrics:
        error, spread = outputs[:, -2:].mean(axis=0).tolist()
        return finite({self.loss: error, "explained_variance": ratio(spread - error, spread)})

    def baseline(
        self, y: Array, outputs: Array, naive: Array | None, weights: Array | None = None
    ) -> Metrics:
        return self.metrics(y, outputs[:, [-1, -1]])


class ClusteringHead(_UnsupervisedHead):
    loss = "cost"

    def answer(self, outputs: Array, options: PredictOptions) -> dict[str, Any]:
        options.refuse_threshold()
        distances = np.ascontiguousarray(outputs[:, :-2])
        return {"predictions": distances.argmin(axis=1), "distances": distances}

    def tracked(self, outputs: Array) -> Tracked:
        clusters = [str(number) for number in range(outputs.shape[1] - 2)]
        return Tracked("cluster", "predictions", categories=clusters)

    def explained(self, outputs: Array, logits: bool) -> ExplainedOutput:
        nearest = outputs[:, :-2].argmin(axis=1)
        return ExplainedOutput("distance", nearest, nearest.tolist())

    def breakdown(self, y: Array, outputs: Array, weights: Array | None = None) -> dict[str, Any]:
        distances = outputs[:, :-2]
        sizes = np.bincount(distances.argmin(axis=1), minlength=distances.shape[1])
        return {"cluster_rows": sizes.tolist()}


class ProjectionHead(_UnsupervisedHead):
    loss = "reconstruction_error"

    def explained(self, outputs: Array, logits: bool) -> ExplainedOutput:
        return super().explained(outputs, logits)._replace(of="coordinate")

    def answer(self, outputs: Array, options: PredictOptions) -> dict[str, Any]:
        options.refuse_threshold()
        return {"predictions": np.ascontiguousarray(outputs[:, :-2])}


CLUSTERING = tabular_task("clustering", ClusteringHead, ClusteringAnswer)
PROJECTION = tabular_task("projection", ProjectionHead, ProjectionAnswer)
