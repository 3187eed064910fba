"""Greedy ensemble selection (Caruana and others, 2004), within limits on members and latency."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from models.arrays import Array
from models.families.auto.budget import RemainingCost
from models.family import Fit

_STEPS, _SHORTLIST, _MOST_AT_THE_START, _LEAST_GAIN = 16, 10, 3, 1e-4


@dataclass(eq=False)
class Candidate:
    family: str
    fit: Fit
    #: For the held-out rows of all folds.
    outputs: Array
    loss: float
    seconds: float
    remaining_cost: RemainingCost
    latency_ms: float


def select(
    tried: Sequence[Candidate],
    loss_of: Callable[[Array], float],
    is_allowed: Callable[[list[Candidate]], bool],
    tolerance: float,
) -> tuple[Counter[Candidate], float]:
    """Add whichever helps most, again and again, with repeats. Gives the picks and their loss.

    The blend starts from the best few whose losses are within `tolerance` of the lowest.
    Where no candidate is allowed even alone, the quickest to answer stands in.
    """
    ranked = sorted((x for x in tried if is_allowed([x])), key=lambda x: x.loss)
    if not ranked:
        quickest = min(tried, key=lambda x: x.latency_ms)
        return Counter([quickest]), quickest.loss
    # Beside the best, the first few of each family, as unlike models blend well.
    families = (
        [x for x in ranked if x.family == y] for y in dict.fromkeys(x.family for x in ranked)
    )
    pool = list(dict.fromkeys([*ranked[:_SHORTLIST], *(x for each in families for x in each[:3])]))
    picks: Counter[Candidate] = Counter()
    for x in ranked[:_MOST_AT_THE_START]:
        if not picks or (x.loss < ranked[0].loss + tolerance and is_allowed([*picks, x])):
            picks[x] = 1
    total = np.sum([x.outputs for x in picks], axis=0)
    best, lowest = picks.copy(), loss_of(total / len(picks))
    for step in range(len(picks) + 1, _STEPS + 1):
        allowed = [x for x in pool if x in picks or is_allowed([*picks, x])]
        losses = [loss_of((total + x.outputs) / step) for x in allowed]
        pick = allowed[int(np.argmin(losses))]
        picks[pick] += 1
        total = total + pick.outputs
        if min(losses) < lowest * (1 - _LEAST_GAIN):
            best, lowest = picks.copy(), min(losses)
    return best, lowest
