"""Exact Shapley values of a tree ensemble, averaged over up to 30 reference rows.

Lundberg and others, From local explanations to global understanding (2020), interventional form.
A leaf is reached by a mix of the row and a reference exactly when certain players take the
row's value and certain others the reference's, which fixes its credit to each of them.

One walk serves all references, as a set of them is the bits of a number.
"""

from math import lgamma
from typing import Any

import numpy as np
from numba import njit, uint32
from numba.extending import intrinsic

from models.arrays import Array
from models.kernels.tree_layout import CHILD, SLOT, TABLE, THRESHOLD

#: Bits above those of the references.
_ROW, _KNOWN = 2**30, 2**31


def _count_bits(_: Any, number: Any) -> Any:
    return number(number), lambda context, builder, signature, values: builder.ctpop(*values)


_bits_set: Any = intrinsic(_count_bits)


@njit(inline="always")
def _goes_right(x: Array, row: int, node: int, nodes: Array, limits: Array, tables: Array) -> bool:
    value = x[row, nodes[node, SLOT] // 2]
    if nodes[node, TABLE]:
        return bool(tables[nodes[node, TABLE] + (0 if np.isnan(value) else int(value) + 1)])
    if np.isnan(value):
        return bool(nodes[node, SLOT] % 2)
    return bool(np.float32(value) >= limits[4 * node + THRESHOLD])


@njit(inline="always")
def _credit_leaf(
    value: float,
    live: int,
    path: Array,
    length: int,
    failing: Array,
    weights: Array,
    by_count: Array,
    credit: Array,
) -> None:
    """Give a leaf's value to the players on its path, for each of the `live` references."""
    # `by_count[a]` has the references for which a players must take the row's value.
    by_count[0], most, from_reference = live, 0, 0
    for i in range(length):
        bits = failing[path[i]]
        if bits & _ROW:
            from_reference += 1
        elif bits & live:
            most += 1
            below = 0
            by_count[uint32(most)] = 0
            for a in range(uint32(most + 1)):
                by_count[a], below = by_count[a] & ~bits | below & bits, by_count[a]
    for a in range(uint32(most + 1)):
        some = by_count[a]
        if some:
            gain = value * weights[a, uint32(from_reference)]
            loss = -value * weights[uint32(from_reference), a] * _bits_set(some)
            for i in range(length):
                bits = failing[path[i]]
                credit[path[i]] += loss if bits & _ROW else gain * _bits_set(some & bits)


@njit(cache=True, nogil=True)
def shapley_values(
    x: Array,
    references: Array,
    wanted: Array,
    players: Array,
    nodes: Array,
    tables: Array,
    values: Array,
    trees: Array,
    turns: Array,
) -> Array:
    """(rows, players) for each row's `wanted` output. `players` gives each feature's player.

    `turns` starts as a zero for each node, and keeps which references go right there.
    """
    limits, count = nodes.ravel().view(np.float32), players.max() + 1
    deepest = int(trees[:, 1].max()) + 2 if len(trees) else 2
    # With a players from the row and b from the reference, each of the a gets weights[a, b].
    weights = np.zeros((deepest, deepest))
    for a in range(1, deepest):
        for b in range(deepest):
            weights[a, b] = np.exp(lgamma(a) + lgamma(b + 1) - lgamma(a + b + 1))
    credit = np.zeros((len(x), count))
    # For each player: who fails one of its tests on the way here, of the row and the references.
    failing, path = np.zeros(count, np.int64), np.empty(deepest, np.uint32)
    by_count, undo = np.empty(deepest, np.int64), np.empty((deepest, 2), np.uint32)
    waiting = np.empty((2 * deepest, 5), np.uint32)
    for row in range(len(x)):
        row_credit = credit[row]
        for tree in range(len(trees)):
            column = wanted[row] - int(trees[tree, 2])
            if not 0 <= column < values.shape[1]:
                continue
            node, live = trees[tree, 0], uint32(2 ** len(references) - 1)
            forks = depth = length = 0
            while True:
                if nodes[node, CHILD] == node:
                    leaf = values[node, column]
                    _credit_leaf(leaf, live, path, length, failing, weights, by_count, row_credit)
                else:
                    right = np.int64(turns[node])
                    if not right:
                        for i in range(len(references)):
                            right |= _goes_right(references, i, node, nodes, limits, tables) << i
                        turns[node] = right | _KNOWN
                    right |= _ROW * _goes_right(x, row, node, nodes, limits, tables)
                    player = players[nodes[node, SLOT] // 2]
                    for side in range(2):
                        bits = (failing[player] | right ^ -side) & (live | _ROW)
                        # A reference drops out where neither it nor the row passes the tests.
                        remaining = live & ~bits if bits & _ROW else live
                        top = uint32(forks)
                        waiting[top, 0], waiting[top, 1] = nodes[node, CHILD] + side, remaining
                        waiting[top, 2], waiting[top, 3], waiting[top, 4] = depth, player, bits
                        forks += remaining != 0
                top = uint32(max(forks - 1, 0))
                while depth > (waiting[top, 2] if forks else 0):
                    depth -= 1
                    player, bits = undo[uint32(depth), 0], undo[uint32(depth), 1]
                    length -= (bits == 0) & (failing[player] != 0)
                    failing[player] = bits
                if not forks:
                    break
                node, live, player = waiting[top, 0], waiting[top, 1], waiting[top, 3]
                undo[uint32(depth), 0], undo[uint32(depth), 1] = player, failing[player]
                path[uint32(length)] = player
                length += (failing[player] == 0) & (waiting[top, 4] != 0)
                failing[player] |= waiting[top, 4]
                forks, depth = forks - 1, depth + 1
    return credit / len(references)


def warm_up() -> None:
    x, wanted, whole = np.zeros((0, 1)), np.zeros(1, np.int64), np.zeros(1, np.uint32)
    nodes, trees = np.zeros((0, 4), np.uint32), np.zeros((0, 3), np.uint32)
    shapley_values(x, x, wanted, whole, nodes, np.zeros(1, np.uint8), x, trees, whole)
