"""One serving engine for every tree model, over the arrays from `tree_layout`.

Rows go through a tree in blocks, without branches. Near the root, where nodes are few, a sweep
tests every node on every row, which compiles to vector instructions. Below that, each row walks
its own path, and the processor overlaps the rows' loads.
"""

from operator import itemgetter

import numpy as np
from numba import njit, uint32

from models.arrays import Array
from models.kernels import tree_layout
from models.kernels.tree_layout import CHILD, SLOT, TABLE, THRESHOLD, FlatTrees, Trees

#: Numbers in the widest vector.
_VECTOR = 16
_FEWEST_ROWS_TO_SWEEP, _BLOCK_ROWS = 48, 256
#: With more, a block would not stay in the processor's cache.
_MOST_SLOTS_IN_A_FULL_BLOCK = 200


@njit(nogil=True)
def _aligned(rows: int, lanes: int) -> Array:
    """Unset memory that starts on a cache line. A vector across two lines takes two loads."""
    memory = np.empty(rows * lanes + _VECTOR, np.uint32)
    start = -np.int64(memory.ctypes.data // 4) % _VECTOR
    return memory[start : start + rows * lanes].reshape(rows, lanes)


@njit(nogil=True)
def _fill(block: Array, slots: Array, levels: Array, numbers: Array, codes: Array) -> None:
    """Turn a block of rows into one run of values for each slot that the trees read."""
    for first in range(0, len(block), _VECTOR):
        # The copy reads wide rows in the order of memory, which halves the time.
        tile = block[first : first + _VECTOR].astype(np.float32)
        for slot in slots:
            feature, gap = uint32(slot // 2), np.float32(np.inf if slot % 2 else -np.inf)
            for lane in range(len(tile)):
                value = tile[lane, feature]
                numbers[slot, uint32(first + lane)] = gap if np.isnan(value) else value
    for slot in slots:
        for lane in range(len(block) if levels[slot // 2] else 0):
            code = numbers[slot, lane]
            codes[slot, lane] = int(code) + 1 if (code >= 0) & (code < levels[slot // 2]) else 0


@njit(inline="always")
def _sweep(numbers: Array, at: Array, count: int, top: int, s: Array, t: Array, e: Array) -> None:
    """Move the rows that are at the node `top` three levels down."""
    s0, s1, s2, s3, s4, s5, s6 = s[0], s[1], s[2], s[3], s[4], s[5], s[6]
    t0, t1, t2, t3, t4, t5, t6 = t[0], t[1], t[2], t[3], t[4], t[5], t[6]
    e0, e1, e2, e3, e4, e5, e6, e7 = e[0], e[1], e[2], e[3], e[4], e[5], e[6], e[7]
    for lane in range(count):
        via3 = e1 if numbers[s3, lane] >= t3 else e0
        via4 = e3 if numbers[s4, lane] >= t4 else e2
        via5 = e5 if numbers[s5, lane] >= t5 else e4
        via6 = e7 if numbers[s6, lane] >= t6 else e6
        via1 = via4 if numbers[s1, lane] >= t1 else via3
        via2 = via6 if numbers[s2, lane] >= t2 else via5
        end, here = via2 if numbers[s0, lane] >= t0 else via1, at[lane]
        at[lane] = end if here == top else here


@njit(cache=True, nogil=True)
def _predict(
    x: Array,
    nodes: Array,
    tables: Array,
    values: Array,
    trees: Array,
    levels: Array,
    base: Array,
    slots: Array,
    *plan: Array,
) -> Array:
    starts, tops, tested, limits, ends, steps_left = plan
    has_categories = len(tables) > 1
    sweeping = len(x) >= _FEWEST_ROWS_TO_SWEEP
    most = _BLOCK_ROWS if len(slots) <= _MOST_SLOTS_IN_A_FULL_BLOCK else _BLOCK_ROWS // 2
    lanes = min(len(x) + -len(x) % _VECTOR, most) if sweeping else len(x)
    links, thresholds = nodes.ravel(), nodes.ravel().view(np.float32)
    # A leaf reads the last slot.
    spare = np.uint32(2 * len(levels))
    numbers = _aligned(2 * len(levels) + 1, lanes).view(np.float32)
    codes = _aligned(2 * len(levels) + 1, lanes)
    numbers[spare] = codes[spare] = 0
    at, sums = _aligned(1, lanes)[0], np.empty((len(base), lanes))
    outputs = np.empty((len(x), len(base)))
    for start in range(0, len(x), most):
        count = min(most, len(x) - start)
        _fill(x[start : start + count], slots, levels, numbers, codes)
        for output in range(len(base)):
            sums[output] = base[output]
        for tree in range(len(trees)):
            for lane in range(count):
                at[lane] = trees[tree, 0]
            for i in range(starts[tree], starts[tree + sweeping]):
                _sweep(
                    numbers, at, count + -count % _VECTOR, tops[i], tested[i], limits[i], ends[i]
                )
            for _ in range(steps_left[tree] if sweeping else trees[tree, 1]):
                for lane in range(count):
                    node = uint32(4 * at[lane])
                    slot = links[uint32(node + SLOT)]
                    right = uint32(numbers[slot, lane] >= thresholds[uint32(node + THRESHOLD)])
                    if has_categories:
                        table = links[uint32(node + TABLE)]
                        right |= tables[uint32(table + codes[slot if table else spare, lane])]
                    at[lane] = links[uint32(node + CHILD)] + right
            for column in range(values.shape[1]):
                output = uint32(trees[tree, 2] + column)
                for lane in range(count):
                    sums[output, lane] += values[at[lane], column]
        for lane in range(count):
            for output in range(len(base)):
                outputs[start + lane, output] = sums[output, lane]
    return outputs


class TreeEnsemble:
    """Rows of features to `base` plus the sum of the leaves that they reach."""

    def __init__(self, state: FlatTrees) -> None:
        read = np.bincount(state["nodes"][:, SLOT])[: 2 * len(state["levels"])]
        arrays = (
            *itemgetter("nodes", "tables", "values", "trees", "levels", "base")(state),
            np.flatnonzero(read).astype(np.uint32),
            *tree_layout.plan_sweeps(state["nodes"], state["trees"]),
        )
        # Numba compiles once per array type, and read-only is a type of its own.
        self.arrays = [np.require(array, requirements=["C", "A", "W"]) for array in arrays]
        self(np.zeros((1, len(state["levels"]))))

    def __call__(self, x: Array) -> Array:
        outputs: Array = _predict(np.ascontiguousarray(x), *self.arrays)
        return outputs


def warm_up() -> None:
    """Compile the kernel, or load it from Numba's cache."""
    none, zero = np.array([-1]), np.zeros(1, np.uint8)
    leaf = Trees(none, none, none, zero, zero, zero, zero[:0], np.zeros((1, 1)), -none, zero)
    TreeEnsemble(tree_layout.lay_out(leaf, np.zeros(1, np.uint32), np.zeros(1)))
