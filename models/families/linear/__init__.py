"""Multiple and polynomial regression. Cost: Σ(f − y)² / 2m + λ Σw² / 2m."""

from math import comb
from typing import Literal, NotRequired, Self, TypedDict

import numpy as np
from pydantic import Field, model_validator

from models.arrays import Array
from models.family import Family, ParamRange, TableFamily
from models.features.inputs import Inputs
from models.features.params import ScaledParams
from models.features.rows import Rows
from models.features.scaled import ScaledEncoder, ScaledState
from models.insight.explain import Explainer, sum_by_input
from models.kernels.lazy import kernels
from models.tasks.breakdown import Label
from models.tasks.params import Situation, unless
from models.tasks.tabular.goals import LossParams, MonotoneParams
from models.tasks.tabular.predictor import Estimator
from models.tasks.tabular.regression import REGRESSION
from models.tasks.tabular.requests import RegressionRequest
from models.tasks.tabular.target_link import TargetLink


class CoefficientParams(ScaledParams, MonotoneParams):
    """What `linear` and `logistic` share."""

    degree: int = Field(1, ge=1, le=20)
    """Adds the powers and products of the numbers, up to this degree."""
    l2: float | None = Field(None, ge=0, le=1e12)
    """λ, the penalty on the weights of the scaled features. Default: chosen on validation."""
    solver: Literal["direct", "gradient_descent"] = "direct"
    learning_rate: float | None = Field(None, gt=0, le=1e6)
    """α, for gradient descent. Default: a rate that cannot diverge on this data."""
    tolerance: float | None = Field(None, ge=0)
    """Gradient descent ends when an iteration lowers the cost by this or less. Default: 1e-14
    of the first cost."""
    max_iterations: int = Field(10_000, ge=1, le=1_000_000)
    max_terms: int = Field(20_000, ge=1, le=200_000)
    """The commonest words or tags of a text column that are kept. Pairs of words and runs of
    letters fill the room that they leave, or add a fifth."""

    @model_validator(mode="after")
    def _can_hold_monotone(self) -> Self:
        if any(self.monotone.values()) and (self.degree > 1 or self.solver != "direct"):
            raise ValueError("monotone takes degree 1 and the direct solver")
        return self

    def unused(self, case: Situation) -> dict[str, str]:
        descends, direct = self.solver == "gradient_descent", "with the direct solver"
        return (
            super().unused(case)
            | unless(case.has_numbers, "without a number", "degree")
            | unless(descends, direct, "learning_rate", "tolerance")
            | unless(descends or case.task == "classification", direct, "max_iterations")
        )

    def weights_needed(self, numbers: int) -> int:
        # The solver holds a square matrix of the polynomial terms.
        return comb(numbers + self.degree, self.degree) ** 2 if self.degree > 1 else 0


class LinearParams(CoefficientParams, LossParams):
    @model_validator(mode="after")
    def _can_minimize_its_loss(self) -> Self:
        if self.loss != "squared" and self.solver != "direct":
            raise ValueError("gradient descent takes the squared loss")
        return self


class LinearWeights(TypedDict):
    encoder: ScaledState
    #: Of the encoded training rows, for explanations.
    means: Array
    #: Shaped (outputs, features).
    slopes: Array
    intercepts: Array
    link: NotRequired[TargetLink]


ClassCoefficients = TypedDict(
    "ClassCoefficients",
    {
        "class": Label,
        "intercept": float,
        "coefficients": dict[str, float],
        "standardized": NotRequired[dict[str, float]],
    },
)


class LinearDetails(TypedDict, total=False):
    intercept: float
    coefficients: dict[str, float]
    #: Each coefficient times its feature's standard deviation, so that they can be compared.
    standardized: dict[str, float]
    by_class: list[ClassCoefficients]
    l2_tried: list[dict[str, float]]
    iterations: int
    converged: bool
    learning_rate: float
    cost_history: list[float]
    cost_history_step: int


def load(inputs: Inputs, weights: LinearWeights) -> Estimator:
    encoder = ScaledEncoder.load(inputs, weights["encoder"])
    slopes, intercepts = weights["slopes"], weights["intercepts"]
    # Unlike a matrix product, both ways add up a row alike whatever batch it is in.
    if not (inputs.non_numeric and encoder.is_sparse()):
        return lambda rows: np.asarray(np.matvec(slopes, encoder.encode(rows)) + intercepts)
    by_feature = np.array(slopes.T, float, order="C")

    def estimate(rows: Rows) -> Array:
        sums = np.zeros((len(rows), len(intercepts)))
        kernels.text.add_products(sums, *encoder.cells(rows), by_feature)
        return np.asarray(sums + intercepts)

    return estimate


def explainer(inputs: Inputs, weights: LinearWeights, typical: Rows) -> Explainer:
    """A column's contribution is its weights times its features' distance from their means."""
    encoder = ScaledEncoder.load(inputs, weights["encoder"])
    slopes, means = weights["slopes"], weights["means"]
    by_input = sum_by_input(inputs, encoder.features)
    bases = slopes @ means + weights["intercepts"]

    def explain(rows: Rows, wanted: Array) -> tuple[Array, Array]:
        return bases[wanted], by_input((encoder.encode(rows) - means) * slopes[wanted])

    return Explainer(explain, logits=True)


PARAM_RANGES = (
    ParamRange("l2", (1e4, 1e3, 100, 10, 1, 0.1, 0.01, 0), "A higher λ keeps the weights smaller."),
    ParamRange("degree", (1, 2, 3, 4), "A higher degree follows curves and interactions."),
)

FAMILY: TableFamily[LinearParams, LinearWeights] = Family(
    name="linear",
    summary="Multiple and polynomial regression",
    request=RegressionRequest.with_params(LinearParams),
    tasks=(REGRESSION,),
    load=load,
    details=LinearDetails,
    param_ranges=PARAM_RANGES,
    explainer=explainer,
    libraries=("scipy", "scikit-learn"),
)
