"""Lay any library's trees out as the flat arrays that `trees` walks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from models.arrays import Array

#: The columns of `nodes`. The threshold is stored as its bits.
SLOT, CHILD, TABLE, THRESHOLD = range(4)


@dataclass
class Trees:
    """One entry per node, tree after tree, each with its root first."""

    #: Positions within the tree. A leaf has -1 as its children.
    left: Array
    right: Array
    feature: Array
    #: A value at or above it goes right, compared in single precision.
    threshold: Array
    missing_right: Array
    #: Whether the node splits on a category.
    coded: Array
    #: For each such node in turn, one entry per code: 1 where it goes right.
    sides: Array
    #: Shaped (nodes, width). A leaf adds its row to the outputs from its tree's `outputs` on.
    values: Array
    #: These two have an entry per tree.
    sizes: Array
    outputs: Array

    @classmethod
    def join(cls, parts: Sequence[Trees]) -> Trees:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


class FlatTrees(TypedDict):
    #: Shaped (nodes, 4), with the columns above.
    nodes: Array
    #: For splits on a category: 1 where a code goes right.
    tables: Array
    #: Shaped (nodes, outputs of a tree).
    values: Array
    #: Each tree's root, depth and first output.
    trees: Array
    #: Each feature's number of categories, or 0.
    levels: Array
    base: Array


def lay_out(trees: Trees, levels: Array, base: Array) -> FlatTrees:
    """Siblings are adjacent and a leaf is its own child, so a step needs no branch.

    Each feature has two slots: in the even one a missing value goes left, and in the odd one right.
    """
    sizes, starts = trees.sizes, np.cumsum(trees.sizes) - trees.sizes
    left, right, shift = trees.left, trees.right, np.repeat(starts, sizes)
    splits, leaves = np.flatnonzero(left >= 0), np.flatnonzero(left < 0)
    left, right = (left + shift)[splits], (right + shift)[splits]
    # Each tree's root stays first, followed by its pairs of siblings.
    place = shift.copy()
    tree_of_split = np.repeat(np.arange(len(sizes)), sizes)[splits]
    place[left] = 2 * np.arange(len(splits)) + tree_of_split + 1
    place[right] = place[left] + 1

    nodes = np.zeros((len(place), 4), np.uint32)
    thresholds = nodes[:, THRESHOLD].view(np.float32)
    nodes[place[splits], SLOT] = 2 * trees.feature[splits] + trees.missing_right[splits]
    nodes[place[splits], CHILD] = place[left]
    thresholds[place[splits]] = trees.threshold[splits]
    # A leaf reads a spare slot, and nothing is at or above NaN.
    nodes[place[leaves], SLOT] = 2 * len(levels)
    nodes[place[leaves], CHILD] = place[leaves]
    thresholds[place[leaves]] = np.nan

    # A category's table has one byte for missing, then one per code. Other nodes read byte 0.
    coded = np.flatnonzero(trees.coded)
    lengths = levels[trees.feature[coded]].astype(int)
    firsts = np.cumsum(lengths) - lengths
    tables = np.insert(trees.sides, firsts, trees.missing_right[coded])
    nodes[place[coded], TABLE] = 1 + firsts + np.arange(len(coded))
    thresholds[place[coded]] = np.nan

    values = np.zeros(trees.values.shape)
    values[place] = trees.values
    return {
        "nodes": nodes,
        "tables": np.append(np.uint8(0), tables),
        "values": values,
        "trees": np.column_stack([starts, _depths(nodes, starts), trees.outputs]).astype(np.uint32),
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
