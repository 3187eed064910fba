"""Lay any library's trees out as the flat arrays that `trees` walks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from models.arrays import Array, State

#: The columns of `nodes`. The threshold is stored as its bits.
SLOT, CHILD, TABLE, THRESHOLD = range(4)


@dataclass
class Tree:
    """One entry per node, with the root first. A leaf has -1 as its children."""

    left: Array
    right: Array
    feature: Array
    #: A value at or above it goes right, compared in single precision.
    threshold: Array
    missing_right: Array
    #: For a split on a category, where its codes begin in `category_sides`. Otherwise -1.
    category_starts: Array
    #: For each code, 1 where it goes right.
    category_sides: Array
    #: Shaped (nodes, width). A leaf adds its row to the outputs from `output` on.
    values: Array
    output: int = 0


def lay_out(trees: list[Tree], levels: Array, base: Array) -> State:
    """Siblings are adjacent and a leaf is its own child, so a step needs no branch.

    Each feature has two slots: in the even one a missing value goes left, and in the odd one right.
    """
    sizes = np.array([len(tree.left) for tree in trees])
    starts = np.cumsum(sizes) - sizes

    def joined(field: str) -> Array:
        return np.concatenate([getattr(tree, field) for tree in trees])

    left, right, shift = joined("left"), joined("right"), np.repeat(starts, sizes)
    splits, leaves = np.flatnonzero(left >= 0), np.flatnonzero(left < 0)
    left, right = (left + shift)[splits], (right + shift)[splits]
    # Each tree's root stays first, followed by its pairs of siblings.
    place = shift.copy()
    tree_of_split = np.repeat(np.arange(len(trees)), sizes)[splits]
    place[left] = 2 * np.arange(len(splits)) + tree_of_split + 1
    place[right] = place[left] + 1

    nodes = np.zeros((len(place), 4), np.uint32)
    thresholds = nodes[:, THRESHOLD].view(np.float32)
    missing_right = joined("missing_right")
    nodes[place[splits], SLOT] = 2 * joined("feature")[splits] + missing_right[splits]
    nodes[place[splits], CHILD] = place[left]
    thresholds[place[splits]] = joined("threshold")[splits]
    # A leaf reads a spare slot, and nothing is at or above NaN.
    nodes[place[leaves], SLOT] = 2 * len(levels)
    nodes[place[leaves], CHILD] = place[leaves]
    thresholds[place[leaves]] = np.nan

    # A category's table has one byte for missing, then one per code. Other nodes read byte 0.
    coded = splits[joined("category_starts")[splits] >= 0]
    lengths = levels[joined("feature")[coded]].astype(int) + 1
    offsets = np.cumsum(lengths) - lengths
    side_counts = np.array([len(tree.category_sides) for tree in trees])
    sources = (
        joined("category_starts")[coded]
        + np.repeat(np.cumsum(side_counts) - side_counts, sizes)[coded]
    )
    tables = np.zeros(1 + lengths.sum(), np.uint8)
    tables[1:] = joined("category_sides")[
        np.repeat(sources - offsets - 1, lengths) + np.arange(lengths.sum())
    ]
    tables[1 + offsets] = missing_right[coded]
    nodes[place[coded], TABLE] = 1 + offsets
    thresholds[place[coded]] = np.nan

    values = np.zeros((len(place), trees[0].values.shape[1]))
    values[place] = joined("values")
    depths = _depths(nodes, starts)
    outputs = [tree.output for tree in trees]
    return {
        "nodes": nodes,
        "tables": tables,
        "values": values,
        "trees": np.column_stack([starts, depths, outputs]).astype(np.uint32),
        "levels": levels,
        "base": base,
    }


def _depths(nodes: Array, roots: Array) -> Array:
    depths = np.zeros(len(roots), int)
    level, tree = roots, np.arange(len(roots))
    while (splitting := nodes[level, CHILD] != level).any():
        first, tree = nodes[level[splitting], CHILD], tree[splitting]
        depths[tree] += 1
        level, tree = np.concatenate([first, first + 1]), np.concatenate([tree, tree])
    return depths


class Sweeps(NamedTuple):
    """Subtrees of three levels: one at each tree's root, and up to eight below it."""

    #: Where each tree's subtrees begin, and then their number.
    starts: Array
    tops: Array
    #: Of a subtree's seven nodes, level by level.
    slots: Array
    thresholds: Array
    #: The eight nodes that it leads to.
    ends: Array
    #: For each tree, the longest walk that remains.
    steps_left: Array


def plan_sweeps(nodes: Array, trees: Array) -> Sweeps:
    """A tree that splits on a category in its first six levels is not swept."""
    roots, depths, _ = trees.T

    def subtrees(tops: Array) -> tuple[Array, Array]:
        levels = [tops[..., None]]
        for size in (2, 4, 8):
            left = nodes[levels[-1], CHILD]
            right = left + (left != levels[-1])
            levels.append(np.stack([left, right], axis=-1).reshape(*tops.shape, size))
        return np.concatenate(levels[:-1], axis=-1), levels[-1]

    tops = np.column_stack([roots, subtrees(roots)[1]])
    tested, ends = subtrees(tops)
    swept = ~nodes[tested, TABLE].any(axis=(1, 2))
    useful = (nodes[tops, CHILD] != tops) & swept[:, None]
    return Sweeps(
        starts=np.append(0, np.cumsum(useful.sum(axis=1))).astype(np.uint32),
        tops=tops[useful],
        slots=nodes[tested[useful], SLOT],
        thresholds=nodes[tested[useful], THRESHOLD].view(np.float32),
        ends=ends[useful],
        steps_left=depths - swept * np.minimum(depths, 6),
    )
