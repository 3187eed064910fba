"""K-means. The cost is the mean squared distance from a row to its centre."""

import numpy as np
from pydantic import Field

from models.arrays import Array, State
from models.family import Family
from models.features.inputs import Inputs
from models.features.params import ScaledParams
from models.features.rows import Rows
from models.features.scaled import ScaledEncoder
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


class KmeansRequest(ClusteringRequest):
    params: KmeansParams = KmeansParams()


def load(inputs: Inputs, weights: State) -> Estimator:
    encoder = ScaledEncoder.load(inputs, weights["encoder"])
    points = np.vstack([weights["centres"], weights["mean"]])

    def estimate(rows: Rows) -> Array:
        offsets = encoder.encode(rows)[:, None, :] - points
        squares = np.vecdot(offsets, offsets)
        own = squares[:, :-1]
        return np.concatenate(
            [np.sqrt(own), own.min(axis=1, keepdims=True), squares[:, -1:]], axis=1
        )

    return estimate


FAMILY = Family(
    name="kmeans",
    summary="K-means clustering",
    request=KmeansRequest,
    tasks=(CLUSTERING,),
    load=load,
    libraries=("scikit-learn",),
)
