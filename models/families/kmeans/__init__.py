"""K-means. The cost is the mean squared distance from a row to its centre."""

from dataclasses import replace
from typing import NotRequired, TypedDict

import numpy as np
from pydantic import Field

from models.arrays import Array
from models.family import Family, Fit, TableFamily
from models.features.inputs import Inputs
from models.features.params import ScaledParams
from models.features.rows import Rows
from models.features.scaled import ScaledEncoder, ScaledState
from models.tasks.tabular.predictor import Estimator
from models.tasks.tabular.unsupervised import CLUSTERING, ClusteringRequest


class KmeansParams(ScaledParams):
    k: int | None = Field(None, ge=1, le=1_000)
    """Default: the k up to `max_k` with the best silhouette on validation."""
    max_k: int = Field(10, ge=0, le=50)
    """The cost is reported for each k up to this."""
    restarts: int = Field(10, ge=1, le=10_000)
    """Each starts from k-means++, and the lowest cost is kept."""
    max_iterations: int = Field(300, ge=1, le=10_000)


class KmeansWeights(TypedDict):
    encoder: ScaledState
    #: Shaped (k, features), in the order of the clusters' numbers.
    centres: Array
    mean: Array


class Cluster(TypedDict):
    rows: int
    centre: dict[str, float | str | None]
    points: list[list[float]]


class KmeansDetails(TypedDict):
    clusters: list[Cluster]
    cost_by_k: NotRequired[list[dict[str, float | None]]]


def load(inputs: Inputs, weights: KmeansWeights) -> Estimator:
    encoder = ScaledEncoder.load(inputs, weights["encoder"])
    points = np.vstack([weights["centres"], weights["mean"]])

    def estimate(rows: Rows) -> Array:
        offsets = encoder.encode(rows)[:, None, :] - points
        squares = np.vecdot(offsets, offsets)
        to_centres = squares[:, :-1]
        nearest = to_centres.min(axis=1, keepdims=True)
        return np.concatenate([np.sqrt(to_centres), nearest, squares[:, -1:]], axis=1)

    return estimate


def renumber(fit: Fit, numbers: Array) -> Fit:
    order = np.argsort(numbers)
    weights = fit.weights | {"centres": fit.weights["centres"][order]}
    clusters = [fit.details["clusters"][i] for i in order]
    return replace(fit, weights=weights, details={"clusters": clusters})


FAMILY: TableFamily[KmeansParams, KmeansWeights] = Family(
    name="kmeans",
    summary="K-means clustering",
    request=ClusteringRequest.with_params(KmeansParams),
    tasks=(CLUSTERING,),
    load=load,
    renumber=renumber,
    details=KmeansDetails,
    libraries=("scikit-learn",),
)
