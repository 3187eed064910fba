"""Grow one decision tree to any depth, on binned features.

A node's cost follows its rows and not the number of bins, as only the bins that it touches are
read and cleared. That is what makes deep trees quick without sorting.
"""

from typing import Any

import numpy as np
from numba import njit, uint32, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from models.arrays import Array

#: The columns of `nodes`. Bins up to LOW go left, and bins from HIGH right.
LEFT, FEATURE, LOW, HIGH, MISSING_RIGHT, ROWS, PARENT, START, DEPTH, SIDES = range(10)
#: The columns of a histogram and of `sums`: weight, rows, then the weight of each class, or the
#: weighted sum of a numeric target.
WEIGHT, COUNT, FIRST_OUTPUT = 0, 1, 2

_trailing_zeros: Any = trailing_zeros


@njit(inline="always")
def _purity(left: Array, total: Array, entropy: bool) -> float:
    """Minus the weighted impurity of both sides, up to a constant."""
    left_weight, right_weight = left[WEIGHT], total[WEIGHT] - left[WEIGHT]
    on_left = on_right = 0.0
    for k in range(FIRST_OUTPUT, len(total)):
        here, other = left[k], total[k] - left[k]
        if entropy:
            on_left += here * np.log2(here / left_weight) if here > 1e-12 else 0.0
            on_right += other * np.log2(other / right_weight) if other > 1e-12 else 0.0
        else:
            on_left += here * here
            on_right += other * other
    if entropy:
        return on_left + on_right
    return on_left / max(left_weight, 1e-300) + on_right / max(right_weight, 1e-300)


@njit(cache=True, nogil=True, error_model="numpy")
def grow(
    bins: Array,
    levels: Array,
    rows: Array,
    slots: Array,
    amounts: Array,
    outputs: int,
    limits: tuple[int, int, int, int, int],
    min_gain: float,
    entropy: bool,
    random_cuts: bool,
    seed: int,
) -> tuple[Array, Array, Array, Array]:
    """Returns `nodes`, `sums`, each split's gain, and `sides` for the splits on categories.

    `bins` is features by rows, with 0 for missing. Each of `rows` has a histogram column in
    `slots`, and in `amounts` its weight and what it adds there. All three are reordered. With
    `random_cuts` each feature offers one cut by chance, as in extra trees.
    """
    max_depth, min_split, min_leaf, max_features, most_bins = limits
    np.random.seed(seed)
    width, capacity = FIRST_OUTPUT + outputs, 2 * len(rows) + 1
    nodes, sums = np.empty((capacity, 10), np.int32), np.empty((capacity, width))
    gains, sides = np.zeros(capacity), [np.uint8(0)]
    histogram, left = np.zeros((most_bins, width)), np.zeros(width)
    touched = np.zeros(most_bins // 64 + 1, np.uint64)
    order, best_order = np.empty(most_bins, np.int64), np.empty(most_bins, np.int64)
    keys, goes_right = np.empty(most_bins), np.zeros(most_bins, np.uint8)
    features = np.arange(len(levels))
    nodes[0] = 0
    nodes[0, ROWS] = len(rows)
    count, waiting = 1, [0]

    while waiting:
        node = waiting.pop()
        start, size = nodes[node, START], nodes[node, ROWS]
        nodes[node, LEFT] = -1
        total, pure = sums[node], True
        total[:] = 0
        for i in range(start, start + size):
            total[WEIGHT] += amounts[i, 0]
            total[slots[i]] += amounts[i, 1]
            apart = abs(amounts[i, 1] * amounts[start, 0] - amounts[start, 1] * amounts[i, 0])
            pure &= (slots[i] == slots[start]) & (apart < 1e-12)
        total[COUNT] = size
        if pure or size < max(min_split, 2 * min_leaf) or nodes[node, DEPTH] >= max_depth:
            continue

        best, best_feature, best_cut, best_present, best_missing_left = -np.inf, -1, 0, 0, False
        best_left_weight, tried = 0.0, 0
        for drawn in range(len(features)):
            if tried >= max_features:
                break
            if max_features < len(features):
                swap = drawn + int(np.random.random() * (len(features) - drawn))
                features[drawn], features[swap] = features[swap], features[drawn]
            feature = features[drawn]
            column = bins[feature]
            for i in range(uint32(start), uint32(start + size)):
                at = column[rows[i]]
                histogram[at, WEIGHT] += amounts[i, 0]
                histogram[at, COUNT] += 1
                histogram[at, slots[i]] += amounts[i, 1]
                touched[at >> 6] |= uint64(1) << uint64(at & 63)
            present = 0
            for word in range(len(touched)):
                bits, touched[word] = touched[word], 0
                while bits:
                    order[present] = 64 * word + np.int64(_trailing_zeros(bits))
                    bits &= bits - uint64(1)
                    present += 1
            # A feature that is constant here does not use up one of the node's tries.
            tried += present > 1
            if levels[feature] and present > 2:
                # By the mean target, or by the share of the node's commonest class.
                leading = FIRST_OUTPUT + np.argmax(total[FIRST_OUTPUT:])
                for j in range(present):
                    at, place = order[j], j
                    key = histogram[at, leading] / histogram[at, WEIGHT]
                    while place and keys[place - 1] > key:
                        keys[place], order[place] = keys[place - 1], order[place - 1]
                        place -= 1
                    keys[place], order[place] = key, at

            offered = int(np.random.random() * (present - 1)) if random_cuts else -1
            # Missing values of a number go first to the left, and on a second pass to the right.
            for skipped in range(2 if order[0] == 0 and not levels[feature] else 1):
                left[:] = 0
                for j in range(skipped, present - 1):
                    for k in range(width):
                        left[k] += histogram[order[j], k]
                    if (offered < 0 or offered == j) and min_leaf <= left[COUNT] <= size - min_leaf:
                        purity = _purity(left, total, entropy)
                        if purity > best:
                            best, best_feature, best_cut = purity, feature, j
                            best_missing_left, best_left_weight = not skipped, left[WEIGHT]
            if best_feature == feature:
                best_present = present
                for j in range(present):
                    best_order[j] = order[j]
            for j in range(present):
                for k in range(width):
                    histogram[order[j], k] = 0

        gains[node] = max(best - _purity(total, total, entropy), 0) / total[WEIGHT]
        if best_feature < 0 or gains[node] < min_gain:
            continue
        # Values that this node did not see follow the heavier side.
        heavier_right = 2 * best_left_weight < total[WEIGHT]
        low, categories = best_order[best_cut], levels[best_feature]
        missing_right = not best_missing_left if best_order[0] == 0 else heavier_right
        if categories:
            goes_right[: categories + 1] = heavier_right
            for j in range(best_present):
                goes_right[best_order[j]] = j > best_cut
            missing_right, nodes[node, SIDES] = goes_right[0] > 0, len(sides)
            for j in range(1, categories + 1):
                sides.append(goes_right[j])

        column, middle = bins[best_feature], start
        for i in range(start, start + size):
            at = column[rows[i]]
            right = goes_right[at] > 0 if categories else at > low if at else missing_right
            # Swapping every row costs less than a branch that cannot be predicted.
            rows[i], rows[middle] = rows[middle], rows[i]
            slots[i], slots[middle] = slots[middle], slots[i]
            amounts[i, 0], amounts[middle, 0] = amounts[middle, 0], amounts[i, 0]
            amounts[i, 1], amounts[middle, 1] = amounts[middle, 1], amounts[i, 1]
            middle += not right

        nodes[node, LEFT], nodes[node, FEATURE] = count, best_feature
        nodes[node, LOW], nodes[node, HIGH] = low, best_order[best_cut + 1]
        nodes[node, MISSING_RIGHT] = missing_right
        for child_start, child_end in (
            (np.int64(start), np.int64(middle)),
            (np.int64(middle), np.int64(start + size)),
        ):
            nodes[count] = 0
            nodes[count, START], nodes[count, ROWS] = child_start, child_end - child_start
            nodes[count, PARENT], nodes[count, DEPTH] = node, nodes[node, DEPTH] + 1
            waiting.append(count)
            count += 1
    return nodes[:count].copy(), sums[:count].copy(), gains[:count].copy(), np.array(sides)


@njit(cache=True, nogil=True)
def reach(
    x: Array, rows: Array, nodes: Array, thresholds: Array, sides: Array, sizes: Array
) -> Array:
    """For each row and each of the falling `sizes`: the first node on its path with fewer rows."""
    reached = np.empty((len(sizes), len(rows)), np.int32)
    for i in range(len(rows)):
        node = 0
        for step in range(len(sizes)):
            while nodes[node, LEFT] >= 0 and nodes[node, ROWS] >= sizes[step]:
                value = x[rows[i], nodes[node, FEATURE]]
                if np.isnan(value):
                    right = nodes[node, MISSING_RIGHT] > 0
                elif nodes[node, SIDES]:
                    right = sides[nodes[node, SIDES] + int(value)] > 0
                else:
                    right = value >= thresholds[node]
                node = nodes[node, LEFT] + right
            reached[step, i] = node
    return reached


def warm_up() -> None:
    whole, limits = np.zeros(1, np.uint32), (1, 2, 1, 1, 2)
    bins, amounts = np.zeros((1, 1), np.uint16), np.ones((1, 2))
    nodes, _, _, sides = grow(
        bins, whole, whole, whole + 2, amounts, 1, limits, 0.0, False, False, 0
    )
    x = np.zeros((1, 1), np.float32)
    reach(x, whole, nodes, x[0], sides, np.ones(1, np.int64))
