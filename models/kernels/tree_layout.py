"""Lay any library's trees out as the flat arrays that `trees` walks."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Array, State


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

    A node is (slot, first child, table offset, threshold bits). Each feature has two slots: in
    the even one a missing value goes left, and in the odd one right.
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
    thresholds = nodes[:, 3].view(np.float32)
    missing_right = joined("missing_right")
    nodes[place[splits], 0] = 2 * joined("feature")[splits] + missing_right[splits]
    nodes[place[splits], 1] = place[left]
    thresholds[place[splits]] = joined("threshold")[splits]
    # A leaf reads a spare slot, and nothing is at or above NaN.
    nodes[place[leaves], 0] = 2 * len(levels)
    nodes[place[leaves], 1] = place[leaves]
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
    nodes[place[coded], 2] = 1 + offsets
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
    while (splitting := nodes[level, 1] != level).any():
        first, tree = nodes[level[splitting], 1], tree[splitting]
        depths[tree] += 1
        level, tree = np.concatenate([first, first + 1]), np.concatenate([tree, tree])
    return depths
