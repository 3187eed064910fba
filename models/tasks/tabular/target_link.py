"""From what a regression's weights compute to the target's own units.

Any family's weights may have a `link`: for a log target, a loss with a log link, or a floor.
"""

from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from models.arrays import Array
from models.features.inputs import Inputs
from models.insight.explain import Explainer
from models.tables.cells import LARGEST_NUMBER

if TYPE_CHECKING:
    from models.family import Family
    from models.tasks.tabular.predictor import Estimator

_LARGEST_LOG = float(np.log(LARGEST_NUMBER))


class TargetLink(TypedDict):
    """The answer is `factor` × exp(output) − `shift`, or without `log` the output itself."""

    log: bool
    factor: float
    shift: float
    #: No answer is lower.
    floor: float


def log_link(factor: float = 1.0, shift: float = 0.0) -> TargetLink:
    return TargetLink(log=True, factor=factor, shift=shift, floor=0.0)


def floor_link(floor: float) -> TargetLink:
    return TargetLink(log=False, factor=1.0, shift=0.0, floor=floor)


def unlink(link: TargetLink | None, outputs: Array) -> Array:
    if link is None:
        return outputs
    if link["log"]:
        outputs = link["factor"] * np.exp(np.minimum(outputs, _LARGEST_LOG)) - link["shift"]
    return np.asarray(np.maximum(outputs, link["floor"]))


def load_estimator(family: Family, inputs: Inputs, weights: Any) -> Estimator:
    estimate: Estimator = family.load(inputs, weights)
    link = weights.get("link")
    return estimate if link is None else lambda rows: unlink(link, estimate(rows))


def in_own_units(explainer: Explainer, link: TargetLink | None) -> Explainer:
    """Scale the contributions by the link's slope from base to output (DeepLIFT's rescale rule)."""
    if link is None:
        return explainer

    def explain(rows: Any, wanted: Array) -> tuple[Array, Array]:
        bases, parts = explainer.explain(rows, wanted)
        totals = parts.sum(axis=1)
        # Where the parts cancel out, a short step gives the slope.
        shortest = 1e-9 * (np.abs(bases) + np.abs(parts).sum(axis=1)) + 1e-300
        totals = np.where(np.abs(totals) < shortest, shortest, totals)
        slopes = (unlink(link, bases + totals) - unlink(link, bases)) / totals
        return unlink(link, bases), parts * slopes[:, None]

    return Explainer(explain)
