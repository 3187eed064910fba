"""One serving engine for every tree model, over the arrays from `tree_layout`.

Rows go through a tree in blocks, without branches. Near the root, where nodes are few, a sweep
tests every node on every row, which compiles to vector instructions. Below that, each row walks
its own path, and the processor overlaps the rows' loads. A few rows walk all trees at once instead.
"""

from operator import itemgetter

import numpy as np
from numba import int32, njit, uint32

from models.arrays import Array
from models.kernels import tree_layout
from models.kernels.tree_layout import CHILD, SLOT, TABLE, THRESHOLD, FlatTrees, Trees
from models.kernels.tree_sweeps import LOWEST_RANK, SET_BITS, plan_sweeps

#: Bytes in the widest vector, and in a cache line.
_VECTOR = 64
_TILE_ROWS = 8
_FEWEST_ROWS_IN_A_BLOCK, _FEWEST_ROWS_TO_SWEEP = 5, 40
#: An odd number of vectors, so that the slots do not compete for the same sets of the cache.
_LARGE_BLOCK_ROWS, _SMALL_BLOCK_ROWS = 17 * _VECTOR, 5 * _VECTOR
_MOST_SLOTS_IN_A_LARGE_BLOCK = 200


@njit(nogil=True)
def _aligned(rows: int, size: int) -> Array:
    """Unset bytes that start on a cache line. A vector across two lines takes two loads."""
    memory = np.empty(rows * size + _VECTOR, np.uint8)
    start = -np.int64(memory.ctypes.data) % _VECTOR
    return memory[start : start + rows * size].reshape(rows, size)


@njit(nogil=True)
def _new_block(features: int, lanes: int) -> tuple[Array, Array]:
    """The numbers and the category codes by slot. A leaf reads the last slot."""
    numbers = _aligned(2 * features + 1, 4 * lanes).view(np.float32)
    codes = _aligned(2 * features + 1, 4 * lanes).view(np.uint32)
    numbers[-1] = codes[-1] = 0
    return numbers, codes


@njit(nogil=True, inline="always")
def _fill_tile(block: Array, first: int, rows: int, slots: Array, numbers: Array) -> None:
    for slot in slots:
        feature, gap = uint32(slot // 2), np.float32(np.inf if slot % 2 else -np.inf)
        for i in range(rows):
            value = np.float32(block[uint32(first + i), feature])
            numbers[slot, uint32(first + i)] = gap if np.isnan(value) else value


@njit(nogil=True)
def _fill(block: Array, slots: Array, levels: Array, numbers: Array, codes: Array) -> None:
    """Turn a block of rows into one run of values for each slot that the trees read."""
    # A constant number of rows lets the compiler unroll the loop over them.
    whole = len(block) - len(block) % _TILE_ROWS
    for first in range(0, whole, _TILE_ROWS):
        _fill_tile(block, first, _TILE_ROWS, slots, numbers)
    _fill_tile(block, whole, len(block) - whole, slots, numbers)
    for slot in slots:
        for lane in range(len(block) if levels[slot // 2] else 0):
            code = numbers[slot, lane]
            codes[slot, lane] = int(code) + 1 if (code >= 0) & (code < levels[slot // 2]) else 0


@njit(nogil=True)
def _rank(
    numbers: Array, ranks: Array, count: int, cuts: Array, slots: Array, starts: Array
) -> None:
    """Count each scale's thresholds that a value reaches. On vectors this beats a binary search."""
    found = np.empty(count, np.int32)
    for scale in range(len(slots)):
        slot = slots[scale]
        for lane in range(count):
            found[lane] = LOWEST_RANK
        for i in range(starts[scale], starts[scale + 1]):
            c0, c1, c2, c3 = cuts[i, 0], cuts[i, 1], cuts[i, 2], cuts[i, 3]
            c4, c5, c6, c7 = cuts[i, 4], cuts[i, 5], cuts[i, 6], cuts[i, 7]
            for lane in range(count):
                x = numbers[slot, lane]
                low = int32(x >= c0) + int32(x >= c1) + int32(x >= c2) + int32(x >= c3)
                high = int32(x >= c4) + int32(x >= c5) + int32(x >= c6) + int32(x >= c7)
                found[lane] += low + high
        for lane in range(count):
            ranks[scale, lane] = found[lane]


@njit(nogil=True)
def _rank_sets(codes: Array, ranks: Array, count: int, sets: Array) -> None:
    for scale in range(len(sets)):
        slot, members = sets[scale, 0], sets[scale, 1]
        for lane in range(count):
            # The lanes past the last row hold any number.
            ranks[scale, lane] = uint32(members >> (codes[slot, lane] % SET_BITS)) & 1


@njit(nogil=True)
def _sweep(ranks: Array, at: Array, count: int, first: int, end: int, *plan: Array) -> None:
    """Move the rows through some subtrees of one tree, each of three levels."""
    s, t, e = plan
    for i in range(first, end):
        s0, s1, s2, s3, s4, s5, s6 = s[i, 0], s[i, 1], s[i, 2], s[i, 3], s[i, 4], s[i, 5], s[i, 6]
        t0, t1, t2, t3, t4, t5, t6 = t[i, 0], t[i, 1], t[i, 2], t[i, 3], t[i, 4], t[i, 5], t[i, 6]
        e0, e1, e2, e3 = e[i, 0], e[i, 1], e[i, 2], e[i, 3]
        e4, e5, e6, e7 = e[i, 4], e[i, 5], e[i, 6], e[i, 7]
        for lane in range(count):
            via3 = e1 if ranks[s3, lane] > t3 else e0
            via4 = e3 if ranks[s4, lane] > t4 else e2
            via5 = e5 if ranks[s5, lane] > t5 else e4
            via6 = e7 if ranks[s6, lane] > t6 else e6
            via1 = via4 if ranks[s1, lane] > t1 else via3
            via2 = via6 if ranks[s2, lane] > t2 else via5
            reached, here = via2 if ranks[s0, lane] > t0 else via1, at[lane]
            at[lane] = reached if here == e0 else here


@njit(nogil=True)
def _walk(
    at: Array, count: int, row: int | None, steps: int, block: tuple[Array, Array], *trees: Array
) -> None:
    """Move nodes down: all along one `row`'s paths, or without one each along its own row's."""
    (numbers, codes), (links, thresholds, tables) = block, trees
    has_categories, spare = len(tables) > 1, uint32(len(codes) - 1)
    for _ in range(steps):
        for i in range(count):
            node, lane = uint32(4 * at[i]), uint32(i if row is None else row)
            slot = links[uint32(node + SLOT)]
            right = uint32(numbers[slot, lane] >= thresholds[uint32(node + THRESHOLD)])
            if has_categories:
                table = links[uint32(node + TABLE)]
                right |= tables[uint32(table + codes[slot if table else spare, lane])]
            at[i] = links[uint32(node + CHILD)] + right


@njit(cache=True, nogil=True)
def _predict_few(
    x: Array,
    nodes: Array,
    tables: Array,
    values: Array,
    trees: Array,
    levels: Array,
    base: Array,
    slots: Array,
) -> Array:
    links, thresholds = nodes.ravel(), nodes.ravel().view(np.float32)
    block = _new_block(len(levels), len(x))
    _fill(x, slots, levels, *block)
    at = np.empty(len(trees), np.uint32)
    depth, outputs = trees[:, 1].max(), np.empty((len(x), len(base)))
    for row in range(len(x)):
        for tree in range(len(trees)):
            at[tree] = trees[tree, 0]
        _walk(at, len(trees), row, depth, block, links, thresholds, tables)
        for output in range(len(base)):
            outputs[row, output] = base[output]
        for tree in range(len(trees)):
            for column in range(values.shape[1]):
                outputs[row, uint32(trees[tree, 2] + column)] += values[at[tree], column]
    return outputs


@njit(cache=True, nogil=True)
def _predict_many(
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
    starts, scales, limits, positions, ends, steps_left, cuts, ranked_slots, passes, sets = plan
    links, thresholds = nodes.ravel(), nodes.ravel().view(np.float32)
    # Sweeps gain from long runs. A walk, or a wide table, needs its block to stay in the cache.
    is_large = len(slots) + len(sets) // 4 <= _MOST_SLOTS_IN_A_LARGE_BLOCK and not steps_left.any()
    most = _LARGE_BLOCK_ROWS if is_large else _SMALL_BLOCK_ROWS
    size = min(len(x) + -len(x) % _VECTOR, most)
    block = _new_block(len(levels), size)
    ranks = _aligned(len(ranked_slots) + len(sets), size).view(np.int8)
    position = _aligned(1, size)[0]
    at, sums = np.empty(size, np.uint32), np.empty((len(base), size))
    node_at, value_at = np.zeros(64, np.uint32), np.empty(64)
    outputs = np.empty((len(x), len(base)))
    for start in range(0, len(x), most):
        count = min(most, len(x) - start)
        sweeps = count >= _FEWEST_ROWS_TO_SWEEP
        whole = count + -count % _VECTOR
        _fill(x[start : start + count], slots, levels, *block)
        if sweeps:
            _rank(block[0], ranks, whole, cuts, ranked_slots, passes)
            _rank_sets(block[1], ranks[len(ranked_slots) :], whole, sets)
        for output in range(len(base)):
            sums[output] = base[output]
        for tree in range(len(trees)):
            first, end = starts[tree], starts[tree + 1]
            if not sweeps or first == end:
                steps = trees[tree, 1]
                for lane in range(count):
                    at[lane] = trees[tree, 0]
            else:
                steps = steps_left[tree]
                for lane in range(whole):
                    position[lane] = 0
                _sweep(ranks, position, whole, first, end, scales, limits, positions)
                for i in range(first, end):
                    for branch in range(8):
                        node_at[positions[i, branch]] = ends[i, branch]
                if not steps and values.shape[1] == 1:
                    # The usual boosted tree. Looking its values up by position saves a pass.
                    for i in range(64):
                        value_at[i] = values[node_at[i], 0]
                    output = trees[tree, 2]
                    for lane in range(count):
                        sums[output, lane] += value_at[position[lane]]
                    continue
                for lane in range(count):
                    at[lane] = node_at[position[lane]]
            _walk(at, count, None, steps, block, links, thresholds, tables)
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
        read = np.zeros(2 * len(state["levels"]) + 1, bool)
        read[state["nodes"][:, SLOT]] = True
        self.arrays = _writable(
            *itemgetter("nodes", "tables", "values", "trees", "levels", "base")(state),
            np.flatnonzero(read[:-1]).astype(np.uint32),
        )
        self._plan = _writable(*plan_sweeps(state))
        for rows in (1, _FEWEST_ROWS_IN_A_BLOCK):
            self(np.zeros((rows, len(state["levels"]))))

    def __call__(self, x: Array) -> Array:
        x = np.ascontiguousarray(x)
        outputs: Array = (
            _predict_few(x, *self.arrays)
            if len(x) < _FEWEST_ROWS_IN_A_BLOCK
            else _predict_many(x, *self.arrays, *self._plan)
        )
        return outputs


def _writable(*arrays: Array) -> list[Array]:
    """Numba compiles once per array type, and read-only is a type of its own."""
    return [np.require(array, requirements=["C", "A", "W"]) for array in arrays]


def warm_up() -> None:
    """Compile the kernel, or load it from Numba's cache."""
    none, zero = np.array([-1]), np.zeros(1, np.uint8)
    leaf = Trees(none, none, none, zero, zero, zero, zero[:0], np.zeros((1, 1)), -none, zero)
    TreeEnsemble(tree_layout.lay_out(leaf, np.zeros(1, np.uint32), np.zeros(1)))
