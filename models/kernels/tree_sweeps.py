"""Plan the first six levels of each tree as comparisons of bytes, which `trees` runs on vectors.

A value is replaced by its rank among the thresholds that those levels compare it with. That gives
the same decisions, and a vector holds four times as many ranks as numbers. A set of
categories is a scale of its own, on which its members have rank 1 and the others 0.
"""

from typing import NamedTuple

import numpy as np

from models.arrays import Array
from models.kernels.tree_layout import CHILD, SLOT, TABLE, THRESHOLD, FlatTrees

#: Thresholds that are compared in one pass over the rows.
CUTS_IN_A_PASS = 8
#: Ranks are signed, as AVX2 compares no unsigned bytes.
LOWEST_RANK = -128
#: A slot with more thresholds than a byte can count gets several scales.
_CUTS_IN_A_SCALE = 31 * CUTS_IN_A_PASS
#: A set is the bits of one number: the first for a missing value, and then one per category.
SET_BITS = 32


class Sweeps(NamedTuple):
    """Subtrees of three levels: one at each tree's root, and up to eight below it.

    A row's position in a tree is a number from 0 to 63, with three bits for each of the two.
    """

    #: Where each tree's subtrees begin, and then their number.
    starts: Array
    #: For each subtree's seven nodes, level by level: a row goes right where its rank on the scale
    #: is above the limit.
    scales: Array
    limits: Array
    #: For each subtree's eight ends: the position, and the node. The first position is also that
    #: of the rows which enter the subtree.
    positions: Array
    ends: Array
    #: For each tree, the longest walk that remains.
    steps_left: Array
    #: Shaped (passes, `CUTS_IN_A_PASS`): the scales' thresholds, filled up with NaN.
    cuts: Array
    #: For each scale: the slot that it ranks, and where its passes begin, and then their number.
    ranked_slots: Array
    first_passes: Array
    #: For each further scale: a category's slot, and the set that goes right.
    sets: Array


def plan_sweeps(layout: FlatTrees) -> Sweeps:
    """A tree is not swept if its first six levels split more categories than a set holds."""
    nodes, (roots, depths, _) = layout["nodes"], layout["trees"].T
    # A leaf reads a slot past the last feature.
    levels_by_slot = np.append(layout["levels"].repeat(2), 0)

    def subtrees(tops: Array) -> tuple[Array, Array]:
        levels = [tops[..., None]]
        for size in (2, 4, 8):
            left = nodes[levels[-1], CHILD]
            right = left + (left != levels[-1])
            levels.append(np.stack([left, right], axis=-1).reshape(*tops.shape, size))
        return np.concatenate(levels[:-1], axis=-1), levels[-1]

    tops = np.column_stack([roots, subtrees(roots)[1]])
    tested, ends = subtrees(tops)
    swept = (levels_by_slot[nodes[tested, SLOT]] < SET_BITS).all(axis=(1, 2))
    useful = (nodes[tops, CHILD] != tops) & swept[:, None]
    positions = np.vstack([8 * np.arange(8), np.arange(64).reshape(8, 8)]).astype(np.uint8)
    chosen = nodes[tested[useful].ravel()]
    coded = chosen[:, TABLE] > 0
    scales, limits = np.empty(len(chosen), np.uint32), np.zeros(len(chosen), np.int8)
    scales[~coded], limits[~coded], cuts, slots, passes = _rank_thresholds(chosen[~coded])
    sets, places = _distinct_sets(chosen[coded], layout["tables"], levels_by_slot)
    scales[coded] = len(slots) + places
    return Sweeps(
        np.append(0, np.cumsum(useful.sum(axis=1))).astype(np.uint32),
        scales.reshape(-1, 7),
        limits.reshape(-1, 7),
        positions[useful.nonzero()[1]],
        ends[useful],
        depths - swept * np.minimum(depths, 6),
        cuts,
        slots,
        passes,
        sets,
    )


def _distinct_sets(nodes: Array, tables: Array, levels_by_slot: Array) -> tuple[Array, Array]:
    """The `sets` of `Sweeps`, and each node's position among them."""
    slots, codes = nodes[:, SLOT].astype(int), np.arange(SET_BITS)
    sides = tables.take(nodes[:, TABLE, None] + codes, mode="clip")
    bits = (sides * (codes <= levels_by_slot[slots, None])) @ (1 << codes)
    keys, places = np.unique_inverse(slots << SET_BITS | bits)
    return np.column_stack(divmod(keys, 2**SET_BITS)).astype(np.uint32), places


def _rank_thresholds(nodes: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Each node's scale and limit, and then `cuts`, `ranked_slots` and `first_passes`."""
    thresholds = nodes[:, THRESHOLD].view(np.float32)
    # By slot and then by threshold. The NaN of the leaves are all one, on a slot of their own.
    values, by_value = np.unique(thresholds, return_inverse=True)
    keys, cut_of_node = np.unique(nodes[:, SLOT].astype(int) << 32 | by_value, return_inverse=True)
    slots = keys >> 32
    ranks = (np.arange(len(keys)) - np.searchsorted(slots, slots)) % _CUTS_IN_A_SCALE
    scales, passes = np.cumsum(ranks == 0) - 1, np.cumsum(ranks % CUTS_IN_A_PASS == 0) - 1
    cuts = np.full((passes.max(initial=-1) + 1, CUTS_IN_A_PASS), np.nan, np.float32)
    cuts[passes, ranks % CUTS_IN_A_PASS] = values[keys % 2**32]
    return (
        scales[cut_of_node].astype(np.uint32),
        (ranks[cut_of_node] + LOWEST_RANK).astype(np.int8),
        cuts,
        slots[ranks == 0].astype(np.uint32),
        np.append(passes[ranks == 0], len(cuts)).astype(np.uint32),
    )
