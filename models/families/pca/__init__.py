"""Principal component analysis."""

from typing import Annotated, TypedDict

import numpy as np
from pydantic import Field

from models.arrays import Array, row_by_row
from models.family import Family, TableFamily
from models.features.inputs import Inputs
from models.features.params import Fraction, ScaledParams
from models.features.rows import Rows
from models.features.scaled import ScaledEncoder, ScaledState
from models.tasks.tabular.predictor import Estimator
from models.tasks.tabular.unsupervised import PROJECTION, ProjectionRequest


class PcaParams(ScaledParams):
    components: Annotated[int, Field(ge=1, le=10_000)] | Fraction = 0.95
    """A count, or the share of the variance to keep."""


class PcaWeights(TypedDict):
    encoder: ScaledState
    #: Shaped (components, features).
    axes: Array
    mean: Array


class PcaDetails(TypedDict):
    explained_variance: list[float]
    explained_variance_ratio: list[float]
    loadings: list[dict[str, float]]


def load(inputs: Inputs, weights: PcaWeights) -> Estimator:
    encoder = ScaledEncoder.load(inputs, weights["encoder"])
    axes, mean = weights["axes"], weights["mean"]

    def estimate(rows: Rows) -> Array:
        centered = encoder.encode(rows) - mean
        outputs = np.empty((len(rows), len(axes) + 2))
        # A training job's report scores many rows, and needs no equal last digits.
        coordinates = centered @ axes.T if rows.in_training else row_by_row(axes, centered)
        outputs[:, :-2] = coordinates
        outputs[:, -1] = total = np.vecdot(centered, centered)
        outputs[:, -2] = np.maximum(total - np.vecdot(coordinates, coordinates), 0)
        return outputs

    return estimate


FAMILY: TableFamily[PcaParams, PcaWeights] = Family(
    name="pca",
    summary="Principal component analysis",
    request=ProjectionRequest.with_params(PcaParams),
    tasks=(PROJECTION,),
    load=load,
    details=PcaDetails,
    libraries=("scikit-learn",),
)
