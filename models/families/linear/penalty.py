"""What linear and logistic training share: choosing λ, and reporting the coefficients."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from models.arrays import Matrix
from models.families.linear import LinearParams
from models.families.linear.descent import Solution
from models.features.scaled import ScaledEncoder
from models.run import Run
from models.tasks.base import Fit

_MOST_COEFFICIENTS_SHOWN = 1_000
#: A smaller gain is noise, and no reason to give up a stronger penalty.
_SMALLEST_GAIN = 3e-4


def choose_l2(
    candidates: Iterable[float], validation_loss: Callable[[float], float], run: Run, patience: int
) -> tuple[float, list[dict[str, float]]]:
    """Try from the strongest penalty down, until `patience` in a row bring nothing."""
    tried: list[dict[str, float]] = []
    penalties, best = list(candidates), 0
    for step, l2 in enumerate(penalties):
        loss = validation_loss(l2)
        tried.append({"l2": l2, "validation_loss": loss})
        run.report(step / len(penalties), step, validation=loss)
        lowest = tried[best]["validation_loss"]
        if loss < lowest * (1 - _SMALLEST_GAIN):
            best = step
        elif step - best >= patience and (best or loss > lowest):
            break
    return penalties[best], tried


def to_fit(
    encoder: ScaledEncoder,
    x: Matrix,
    solution: Solution,
    params: LinearParams,
    tried: list[dict[str, float]],
    classes: list[Any] | None = None,
) -> Fit:
    """`classes` names the outputs, where there are several."""
    shown = [
        _coefficients(encoder, slopes, float(intercept))
        for slopes, intercept in zip(solution.slopes, solution.intercepts, strict=True)
    ]
    details = (
        {"by_class": [{"class": x, **own} for x, own in zip(classes, shown, strict=True)]}
        if classes
        else shown[0]
    )
    return Fit(
        weights={
            "encoder": encoder.state,
            "means": np.asarray(x.mean(axis=0)),
            "slopes": solution.slopes,
            "intercepts": solution.intercepts,
        },
        params=params,
        width=len(encoder.features),
        details=details | solution.details,
        choices={"l2_tried": tried} if tried else {},
        warnings=solution.warnings,
    )


def _coefficients(encoder: ScaledEncoder, slopes: Any, intercept: float) -> dict[str, Any]:
    own, own_intercept = encoder.in_own_units(slopes, intercept)
    largest = np.sort(np.argsort(-np.abs(slopes))[:_MOST_COEFFICIENTS_SHOWN])
    return {
        "intercept": own_intercept,
        "coefficients": {encoder.features[i].name: float(own[i]) for i in largest},
    }
