"""Count which items are chosen near each other."""

import numpy as np
from numba import njit

from models.arrays import Array


@njit(cache=True, nogil=True)
def nearest_items(
    items: Array,
    groups: Array,
    weights: Array,
    by_item: Array,
    item_starts: Array,
    after: Array,
    before: Array,
    norms: Array,
    starts: Array,
    neighbours: Array,
    cosines: Array,
) -> None:
    """Fill each item's row of `neighbours` and `cosines`, best first. Unused cells stay 0.

    An event counts toward each other one of its group by the distance between them, which indexes
    `after` and `before`. `by_item` has the events of each item, from `item_starts`.
    """
    totals, touched = np.zeros(len(norms), np.float32), np.empty(len(norms), np.int32)
    for row in range(len(starts) - 1):
        count = 0
        for event in by_item[item_starts[row] : item_starts[row + 1]]:
            for step, fades in ((1, after), (-1, before)):
                for distance in range(len(fades)):
                    other = event + step * (distance + 1)
                    if other < 0 or other >= len(items) or groups[other] != groups[event]:
                        break
                    item = items[other]
                    if item != items[event]:
                        if not totals[item]:
                            touched[count], count = item, count + 1
                        totals[item] += weights[event] * fades[distance]
        first, end = starts[row], starts[row + 1]
        for item in touched[:count]:
            cosine = totals[item] / norms[item] / norms[items[by_item[item_starts[row]]]]
            totals[item], place = 0, end - 1
            if cosine > cosines[place]:
                while place > first and cosines[place - 1] < cosine:
                    cosines[place], neighbours[place] = cosines[place - 1], neighbours[place - 1]
                    place -= 1
                cosines[place], neighbours[place] = cosine, item


def warm_up() -> None:
    whole, numbers, places = np.zeros(0, np.int32), np.zeros(0, np.float32), np.zeros(1, np.int32)
    fades = numbers, numbers
    nearest_items(whole, whole, numbers, whole, places, *fades, numbers, places, whole, numbers)
