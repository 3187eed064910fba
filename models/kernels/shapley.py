"""Exact Shapley values of a tree ensemble, against each of some reference rows.

Lundberg and others, From local explanations to global understanding (2020), interventional form.
A leaf is reached by a mix of the row and the reference exactly when certain players take the
row's value and certain others the reference's, which fixes its credit to each of them.
"""

from math import lgamma

import numpy as np
from numba import njit

from models.arrays import Array
from models.kernels.tree_layout import CHILD, SLOT, TABLE, THRESHOLD

_FROM_ROW, _FROM_REFERENCE = 1, 2


@njit(inline="always")
def _child(x: Array, node: int, nodes: Array, thresholds: Array, tables: Array) -> int:
    value = x[nodes[node, SLOT] // 2]
    if nodes[node, TABLE]:
        right = tables[nodes[node, TABLE] + (0 if np.isnan(value) else int(value) + 1)] > 0
    else:
        right = (
            nodes[node, SLOT] % 2 == 1
            if np.isnan(value)
            else np.float32(value) >= thresholds[4 * node + THRESHOLD]
        )
    return int(nodes[node, CHILD]) + int(right)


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
) -> Array:
    """(rows, players) for each row's `wanted` output. `players` gives each feature's player."""
    thresholds, count = nodes.ravel().view(np.float32), players.max() + 1
    deepest = 2
    for tree in range(len(trees)):
        deepest = max(deepest, int(trees[tree, 1]) + 2)
    # With a players from the row and b from the reference, each of the a gets weights[a, b].
    weights = np.zeros((deepest, deepest))
    for a in range(1, deepest):
        for b in range(deepest):
            weights[a, b] = np.exp(lgamma(a) + lgamma(b + 1) - lgamma(a + b + 1))
    credit = np.zeros((len(x), count))
    sides, path = np.zeros(count, np.int64), np.empty(deepest, np.int64)
    waiting = np.empty((deepest, 3), np.int64)

    for row in range(len(x)):
        for tree in range(len(trees)):
            column = wanted[row] - int(trees[tree, 2])
            if not 0 <= column < values.shape[1]:
                continue
            for reference in references:
                node, length, forks = int(trees[tree, 0]), 0, 0
                while True:
                    while nodes[node, CHILD] != node:
                        own = _child(x[row], node, nodes, thresholds, tables)
                        other = _child(reference, node, nodes, thresholds, tables)
                        player = players[nodes[node, SLOT] // 2]
                        if own != other and not sides[player]:
                            waiting[forks, 0], waiting[forks, 1], waiting[forks, 2] = (
                                other,
                                length,
                                player,
                            )
                            path[length], sides[player] = player, _FROM_ROW
                            forks, length = forks + 1, length + 1
                        node = other if sides[player] == _FROM_REFERENCE else own
                    a = 0
                    for i in range(length):
                        a += sides[path[i]] == _FROM_ROW
                    for i in range(length):
                        weight = (
                            weights[a, length - a]
                            if sides[path[i]] == _FROM_ROW
                            else -weights[length - a, a]
                        )
                        credit[row, path[i]] += weight * values[node, column]
                    kept = waiting[forks - 1, 1] if forks else 0
                    for i in range(kept, length):
                        sides[path[i]] = 0
                    if not forks:
                        break
                    forks -= 1
                    node, length = waiting[forks, 0], kept + 1
                    sides[waiting[forks, 2]] = _FROM_REFERENCE
    return credit / len(references)


def warm_up() -> None:
    x, whole = np.zeros((0, 1)), np.zeros(1, np.int64)
    nodes, trees = np.zeros((0, 4), np.uint32), np.zeros((0, 3), np.uint32)
    shapley_values(x, np.zeros((1, 1)), whole, whole, nodes, np.zeros(1, np.uint8), x, trees)
