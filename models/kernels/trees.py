"""One serving engine for every tree model, over the arrays from `tree_layout`.

A walk is a chain of dependent loads. Several walks run in step, without branches, so that the
processor overlaps them: many rows through one tree, or one row through many trees.
"""

import numpy as np
from numba import njit, uint32

from models.arrays import Array, State

_LANES = 64


@njit(inline="always")
def _fill_slots(row: Array, levels: Array, numbers: Array, codes: Array) -> None:
    for feature in range(len(levels)):
        value = row[feature]
        missing = np.isnan(value)
        numbers[2 * feature] = -np.inf if missing else value
        numbers[2 * feature + 1] = np.inf if missing else value
        if levels[feature]:
            known = not missing and 0 <= value < levels[feature]
            codes[2 * feature] = codes[2 * feature + 1] = int(value) + 1 if known else 0


@njit(cache=True, nogil=True)
def _predict(
    x: Array, nodes: Array, tables: Array, values: Array, trees: Array, levels: Array, base: Array
) -> Array:
    rows, slots = len(x), uint32(2 * len(levels) + 1)
    lanes, width = min(rows, _LANES), values.shape[1]
    links, thresholds = nodes.ravel(), nodes.ravel().view(np.float32)
    numbers, codes = np.zeros(lanes * slots, np.float32), np.zeros(lanes * slots, np.uint32)
    at = np.empty(lanes, np.uint32)
    outputs = np.empty((rows, len(base)))
    has_categories = len(tables) > 1

    for start in range(0, rows, _LANES):
        count = min(_LANES, rows - start)
        for lane in range(count):
            _fill_slots(x[start + lane], levels, numbers[lane * slots :], codes[lane * slots :])
            for output in range(len(base)):
                outputs[start + lane, output] = base[output]
        for tree in range(len(trees)):
            for lane in range(count):
                at[lane] = trees[tree, 0]
            for _ in range(trees[tree, 1]):
                for lane in range(count):
                    node = uint32(4 * at[lane])
                    slot = uint32(lane * slots + links[node])
                    right = uint32(numbers[slot] >= thresholds[uint32(node + 3)])
                    if has_categories:
                        right |= tables[uint32(links[uint32(node + 2)] + codes[slot])]
                    at[lane] = links[uint32(node + 1)] + right
            for column in range(width):
                output = trees[tree, 2] + column
                for lane in range(count):
                    outputs[uint32(start + lane), uint32(output)] += values[at[lane], column]
    return outputs


class TreeEnsemble:
    """Rows of features to `base` plus the sum of the leaves that they reach."""

    def __init__(self, state: State) -> None:
        names = ("nodes", "tables", "values", "trees", "levels", "base")
        # Numba compiles once per array type, and read-only is a type of its own.
        self._arrays = [np.require(state[name], requirements=["C", "A", "W"]) for name in names]
        self(np.zeros((1, len(state["levels"]))))

    def __call__(self, x: Array) -> Array:
        outputs: Array = _predict(np.ascontiguousarray(x), *self._arrays)
        return outputs


def warm_up() -> None:
    """Compile the kernel, or load it from Numba's cache."""
    state = {
        "nodes": np.zeros((0, 4), np.uint32),
        "tables": np.zeros(1, np.uint8),
        "values": np.zeros((0, 1)),
        "trees": np.zeros((0, 3), np.uint32),
        "levels": np.zeros(1, np.uint32),
        "base": np.zeros(1),
    }
    TreeEnsemble(state)
