"""The inner loops of a recommendation list: sums of sparse rows, and the top k."""

import numpy as np
from numba import njit, uint32

from models.arrays import Array


@njit(cache=True, nogil=True)
def sum_rows(
    starts: Array, columns: Array, values: Array, rows: Array, weights: Array, width: int
) -> Array:
    """A weighted sum of some rows of a CSR matrix."""
    total = np.zeros(width, np.float32)
    for i in range(len(rows)):
        weight = weights[i]
        if weight:
            for cell in range(uint32(starts[rows[i]]), uint32(starts[rows[i] + 1])):
                total[uint32(columns[cell])] += weight * values[cell]
    return total


@njit(cache=True, nogil=True)
def best_items(scores: Array, allowed: Array, count: int, after_score: float, after: int) -> Array:
    """The first `count` allowed items after item `after`, by falling score, then by number."""
    best = np.empty(count + 1, np.int32)
    found, floor = 0, np.float32(-np.inf)
    for item in range(len(scores)):
        score = scores[item]
        if score <= floor or not allowed[item]:
            continue
        if score < after_score or (score == after_score and item > after):
            place = found
            while place and scores[best[place - 1]] < score:
                best[place] = best[place - 1]
                place -= 1
            best[place] = item
            found = min(found + 1, count)
            if found == count:
                floor = scores[best[count - 1]]
    return best[:found]


def warm_up() -> None:
    numbers, whole = np.zeros(0, np.float32), np.zeros(0, np.int32)
    sum_rows(whole, whole, numbers, whole, numbers, 0)
    best_items(numbers, np.zeros(0, bool), 1, np.inf, 0)
