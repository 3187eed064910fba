"""What linear and logistic training share: choosing λ, and reporting the coefficients."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from models.arrays import Array, Matrix
from models.families.linear import LinearWeights
from models.families.linear.descent import Solution
from models.families.selection import EarlyStopping
from models.family import Fit
from models.features.scaled import ScaledEncoder
from models.run import Run

_MOST_COEFFICIENTS_SHOWN = 1_000
_BLOCK_ROWS = 2_000
#: A smaller gain is noise, and no reason to give up a stronger penalty.
_SMALLEST_GAIN = 3e-4


def choose_l2(
    penalties: list[float],
    losses: Sequence[Callable[[float], float]],
    run: Run,
    patience: int,
    handicap: Callable[[float], float] = lambda _: 0.0,
) -> tuple[float, list[dict[str, float]]]:
    """Try from the strongest penalty down, until `patience` in a row bring nothing.

    `losses` has a function for each validation set, and their mean decides, with the `handicap`
    of each penalty added.
    """
    stopping, tried = EarlyStopping(patience, _SMALLEST_GAIN), []
    for step, l2 in enumerate(penalties):
        loss = fmean(validation_loss(l2) for validation_loss in losses)
        tried.append({"l2": l2, "validation_loss": loss})
        stopping.record(loss + handicap(l2))
        run.report(step / len(penalties), step, validation=loss)
        # The strongest penalties can all give about the same loss, before it begins to fall.
        if stopping.should_stop and (stopping.best_step > 1 or loss > stopping.best_loss):
            break
    return penalties[stopping.best_step - 1], tried


def to_fit[Params](
    encoder: ScaledEncoder,
    x: Matrix,
    solution: Solution,
    params: Params,
    tried: list[dict[str, float]],
    classes: list[Any] | None = None,
    sign: float = 1.0,
) -> Fit[Params, LinearWeights]:
    """`classes` names the outputs, where there are several. `sign` turns the shown weights."""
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
