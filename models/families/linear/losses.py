"""The losses of `linear`, each with its gradient, on a target of about unit size."""

from functools import partial

import numpy as np

from models.arrays import Array
from models.families.linear.descent import Loss
from models.metrics.regression import deviances

#: The absolute error is smoothed at 0 (pseudo-Huber) over these widths in turn, for a gradient.
_SMOOTHING_WIDTHS = (0.1, 0.01, 0.001)
_LARGEST_LOG = 50.0


def losses_for(name: str, power: float | None, y: Array, weights: Array | None) -> list[Loss]:
    """To minimize in turn. With a `power`, the outputs are logarithms of the mean."""
    y = y[:, None]
    shares = (np.ones(len(y)) if weights is None else weights)[:, None] / len(y)

    def squared(outputs: Array) -> tuple[float, Array]:
        return float(np.sum(shares * (outputs - y) ** 2) / 2), shares * (outputs - y)

    def absolute(width: float, outputs: Array) -> tuple[float, Array]:
        sizes = np.hypot(outputs - y, width)
        return float(np.sum(shares * sizes)), shares * (outputs - y) / sizes

    def deviance(power: float, outputs: Array) -> tuple[float, Array]:
        means = np.exp(outputs.clip(-_LARGEST_LOG / 2, _LARGEST_LOG))
        value = float(np.sum(shares * deviances(y, means, power)) / 2)
        return value, shares * (means - y) * means ** (1 - power)

    if power is not None:
        return [partial(deviance, power)]
    return [partial(absolute, x) for x in _SMOOTHING_WIDTHS] if name == "absolute" else [squared]
