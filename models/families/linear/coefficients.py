"""Turn a linear or logistic solution into a `Fit`, with its coefficients for the report."""

from typing import Any

import numpy as np

from models.arrays import Array, Matrix
from models.families.linear import LinearWeights
from models.families.linear.descent import Solution
from models.family import Fit
from models.features.scaled import ScaledEncoder

_MOST_COEFFICIENTS_SHOWN = 1_000
_BLOCK_ROWS = 2_000


def to_fit[Params](
    encoder: ScaledEncoder,
    x: Matrix,
    solution: Solution,
    params: Params,
    tried: list[dict[str, float]],
    classes: list[Any] | None = None,
    sign: float = 1.0,
) -> Fit[Params, LinearWeights]:
    """`classes` names the outputs, where there are several. `sign` flips the shown weights."""
    means = np.asarray(x.mean(axis=0))
    deviations = _deviations(x, means)
    shown = [
        _coefficients(encoder, sign * slopes, sign * float(intercept), deviations)
        for slopes, intercept in zip(solution.slopes, solution.intercepts, strict=True)
    ]
    by_class = [{"class": label, **x} for label, x in zip(classes or (), shown, strict=False)]
    details = {"by_class": by_class} if classes else shown[0]
    return Fit(
        weights={
            "encoder": encoder.state,
            "means": means,
            "slopes": solution.slopes,
            "intercepts": solution.intercepts,
        },
        params=params,
        width=len(encoder.features),
        details=details | solution.details,
        choices={"l2_tried": tried} if tried else {},
        warnings=solution.warnings,
    )


def _deviations(x: Matrix, means: Array) -> Array:
    """Of each column. `x` may be sparse, and is squared a block at a time to spare memory."""
    starts = range(0, x.shape[0], _BLOCK_ROWS)
    squares = sum(np.asarray((x[i : i + _BLOCK_ROWS] ** 2).sum(axis=0)) for i in starts)
    variances: Array = np.maximum(squares / x.shape[0] - means**2, 0)
    return np.sqrt(variances)


def _coefficients(
    encoder: ScaledEncoder, slopes: Any, intercept: float, deviations: Array
) -> dict[str, Any]:
    unscaled, offset = encoder.in_original_units(slopes, intercept)
    largest = np.sort(np.argsort(-np.abs(slopes))[:_MOST_COEFFICIENTS_SHOWN])
    coefficients = {encoder.features[i].name: float(unscaled[i]) for i in largest}
    standardized = slopes * deviations
    strongest = np.argsort(-np.abs(standardized))[:_MOST_COEFFICIENTS_SHOWN]
    return {
        "intercept": offset,
        "coefficients": coefficients,
        "standardized": {encoder.features[i].name: float(standardized[i]) for i in strongest},
    }
