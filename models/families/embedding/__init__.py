"""A small network with embeddings for numbers and categories. It is a member of `auto`."""

from hashlib import sha256
from typing import NotRequired, TypedDict

import numpy as np
from pydantic import Field

from models.arrays import Array
from models.artifact import pack
from models.families.links import probabilities
from models.family import Family, TableFamily
from models.features.inputs import Inputs
from models.features.params import FeatureParams
from models.features.rows import Rows
from models.features.scaled import ScaledEncoder, ScaledState
from models.kernels.lazy import kernels
from models.tasks.tabular.classification import CLASSIFICATION
from models.tasks.tabular.goals import LossParams
from models.tasks.tabular.predictor import Estimator
from models.tasks.tabular.regression import REGRESSION
from models.tasks.tabular.requests import EitherRequest
from models.tasks.tabular.target_link import TargetLink

#: Scaled numbers are smoothly clipped to this bound (as in RealMLP), against outliers.
_BOUND = 3.0


class EmbeddingParams(FeatureParams, LossParams):
    width: int = Field(64, ge=1, le=1_024)
    depth: int = Field(2, ge=1, le=8)
    heads: int = Field(1, ge=1, le=32)
    """Networks that share their layers, and whose answers are averaged."""
    frequency: float = Field(0.2, ge=0, le=100)
    """The spread of the waves that embed a number, at the start. 0 leaves them out."""
    dropout: float = Field(0.1, ge=0, le=0.95)
    weight_decay: float = Field(0.04, ge=0, le=10)
    learning_rate: float = Field(0.007, gt=0, le=0.1)
    epochs: int | None = Field(None, ge=1, le=20_000)
    """Default: chosen on validation."""

    def weights_needed(self, numbers: int) -> int:
        return self.width * (4 * numbers + self.depth * self.width)


class InputState(TypedDict):
    encoder: ScaledState
    #: The encoder's numbers, the non-binary ones first. Those get periodic embeddings.
    order: Array
    median: Array
    spread: Array


class EmbeddingWeights(TypedDict):
    inputs: InputState
    #: The fields of the kernel's `Shape`.
    shape: list[int]
    weights: Array
    #: For a numeric target: the center and the scale of the output.
    target: list[float] | None
    link: NotRequired[TargetLink]


def encode(encoder: ScaledEncoder, state: InputState, rows: Rows) -> tuple[Array, Array]:
    """Bounded numbers, and each category's row in the table of embeddings. N-grams are left out."""
    numbers, hot = encoder.numbers_and_codes(rows)
    z = ((numbers[:, state["order"]] - state["median"]) / state["spread"]).clip(-1e6, 1e6)
    z /= np.sqrt(1 + (z / _BOUND) ** 2)
    return z.astype(np.float32, order="C"), (hot - numbers.shape[1]).astype(np.int32, order="C")


def mean_of_heads(by_head: Array, target: list[float] | None) -> Array:
    if target is None:
        each = probabilities(by_head.reshape(-1, by_head.shape[2]))
        return np.asarray(each.reshape(*by_head.shape[:2], each.shape[1]).mean(axis=0))
    return np.asarray(by_head.mean(axis=0) * target[1] + target[0])


def load(inputs: Inputs, weights: EmbeddingWeights) -> Estimator:
    encoder = ScaledEncoder.load(inputs, weights["inputs"]["encoder"])
    predict, shape = kernels.network.predict, kernels.network.Shape(*weights["shape"])
    # Numba compiles once per array type, and read-only is a type of its own.
    vector = weights["weights"].copy()
    # A blend's networks encode alike, and for one row that takes longer than their layers.
    digest = sha256(pack(dict(weights["inputs"]))).digest()

    def estimate(rows: Rows) -> Array:
        if digest not in rows.encoded:
            rows.encoded[digest] = encode(encoder, weights["inputs"], rows)
        numbers, codes = rows.encoded[digest]
        return mean_of_heads(predict(numbers, codes, vector, shape, True), weights["target"])

    # The kernel is loaded now, and not during a request.
    empty = np.zeros((0, shape.numbers), np.float32), np.zeros((0, shape.categories), np.int32)
    predict(*empty, vector, shape, True)
    return estimate


FAMILY: TableFamily[EmbeddingParams, EmbeddingWeights] = Family(
    name="embedding",
    summary="A network with embeddings",
    request=EitherRequest.with_params(EmbeddingParams),
    tasks=(REGRESSION, CLASSIFICATION),
    load=load,
    details=dict,
    libraries=("numba",),
)
