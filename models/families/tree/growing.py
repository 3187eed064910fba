"""What a tree and a forest share: binning, growing, and pruning to a chosen node size."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from models.arrays import Array
from models.families.tree import TreeParams
from models.features.ranks import halfway
from models.kernels import grow as kernel
from models.kernels.grow import FEATURE, LEFT, MISSING_RIGHT, PARENT, ROWS, SIDES
from models.kernels.tree_layout import Trees
from models.tasks.tabular.examples import Examples

_MOST_BINS = 1_023
_DEEPEST = 200
_MOST_VALIDATION_ROWS = 20_000


@dataclass
class Tree:
    nodes: Array
    thresholds: Array
    sides: Array
    gains: Array
    #: Class shares, or the mean target, of every node.
    values: Array

    def predict(self, x: Array, rows: Array, sizes: Array) -> Array:
        """Shaped (sizes, rows, outputs): the answers if nodes under each size were leaves."""
        rows = rows.astype(np.uint32)
        reached = kernel.reach(x, rows, self.nodes, self.thresholds, self.sides, sizes)
        return np.take(self.values, reached, axis=0)

    def pruned(self, min_split: int) -> Tree:
        kept = self.nodes[self.nodes[:, PARENT], ROWS] >= min_split
        kept[0] = True
        nodes, renumbered = self.nodes[kept], np.cumsum(kept) - 1
        splits = (nodes[:, LEFT] >= 0) & (nodes[:, ROWS] >= min_split)
        nodes[:, LEFT] = np.where(splits, renumbered[nodes[:, LEFT]], -1)
        nodes[:, PARENT] = renumbered[nodes[:, PARENT]]
        gains = self.gains[kept] * splits
        return Tree(nodes, self.thresholds[kept], self.sides, gains, self.values[kept])

    def for_serving(self, levels: Array) -> Trees:
        left = self.nodes[:, LEFT]
        coded = (self.nodes[:, SIDES] > 0) & (left >= 0)
        lengths = levels[self.nodes[coded, FEATURE]].astype(int)
        shifts = self.nodes[coded, SIDES] - (np.cumsum(lengths) - lengths)
        return Trees(
            left=left,
            right=left + 1,
            feature=self.nodes[:, FEATURE],
            threshold=self.thresholds,
            missing_right=self.nodes[:, MISSING_RIGHT] > 0,
            coded=coded,
            sides=self.sides[np.repeat(shifts, lengths) + np.arange(lengths.sum())],
            values=self.values,
            sizes=np.array([len(left)]),
            outputs=np.zeros(1, int),
        )


class TreeBuilder:
    def __init__(
        self,
        examples: Examples,
        params: TreeParams,
        pool: ThreadPoolExecutor | None = None,
        means_from: int | None = None,
        seed: int = 0,
    ) -> None:
        self.encoder, self.x = examples.tree_features(params, means_from, seed)
        self.rows, self.classes, self._params = len(examples), examples.classes, params
        self._bins = np.empty(self.x.shape[::-1], np.uint16)
        binned = list((pool.map if pool else map)(_bin, self.x.T, self.encoder.levels, self._bins))
        most_lows = max(len(lows) for lows, _ in binned)
        self._most_bins = max(most_lows, int(self.encoder.levels.max()) + 1)
        self._lows, self._highs = (
            np.array([np.resize(column[i], self._most_bins) for column in binned]) for i in (0, 1)
        )
        weights, y = examples.weights(params.class_weight), examples.y
        self._weights = np.ones(len(y)) if weights is None else weights
        # A standardized target keeps the sums of squares precise.
        self._center, self._scale = examples.target_scaling()
        self._targets = np.ones(len(y)) if self.classes else (y - self._center) / self._scale
        self._slots = (kernel.FIRST_OUTPUT + y * bool(self.classes)).astype(np.uint32)

    def grow(
        self,
        counts: Array,
        min_split: int,
        min_leaf: int,
        max_features: int,
        seed: int,
        random_cuts: bool = False,
    ) -> Tree:
        """`counts` says how often each row was drawn."""
        params, rows = self._params, np.flatnonzero(counts).astype(np.uint32)
        weights = self._weights[rows] * counts[rows]
        nodes, sums, gains, sides = kernel.grow(
            self._bins,
            self.encoder.levels,
            rows,
            self._slots[rows],
            np.column_stack([weights, weights * self._targets[rows]]),
            self.classes or 1,
            (params.max_depth or _DEEPEST, min_split, min_leaf, max_features, self._most_bins),
            float(params.min_gain / self._scale / self._scale),
            bool(self.classes) and params.criterion == "entropy",
            random_cuts,
            seed,
        )
        below = self._highs[nodes[:, FEATURE], nodes[:, kernel.LOW]]
        above = self._lows[nodes[:, FEATURE], nodes[:, kernel.HIGH]]
        thresholds = halfway(below, above)
        thresholds[nodes[:, kernel.LOW] == 0] = np.finfo(np.float32).min
        values = (
            sums[:, kernel.FIRST_OUTPUT :] / sums[:, [kernel.WEIGHT]] * self._scale + self._center
        )
        return Tree(nodes, thresholds, sides, gains * self._scale**2, values)

    def held_out(self, validation: Examples) -> ValidationRows:
        rows = np.arange(0, len(validation), len(validation) // _MOST_VALIDATION_ROWS + 1)
        y, weights = validation.y[rows], validation.weights(self._params.class_weight)
        truth = np.eye(self.classes)[y.astype(int)] if self.classes else y[:, None]
        x = self.encoder.encode_for_training(validation.rows.take(rows))
        return ValidationRows(x, truth, None if weights is None else weights[rows])


@dataclass
class ValidationRows:
    x: Array
    truth: Array
    weights: Array | None

    def answers(self, tree: Tree, sizes: Array) -> Array:
        return tree.predict(self.x, np.arange(len(self.x)), sizes)

    def errors(self, answers: Array) -> Array:
        """One per node size. For classes: the Brier score, which a pure leaf cannot blow up."""
        squares = ((answers - self.truth) ** 2).sum(axis=-1)
        return np.asarray(np.average(squares, axis=-1, weights=self.weights))


def node_sizes(smallest: int, rows: int) -> Array:
    """The candidates for `min_samples_split`, largest first."""
    doublings = max(1, int(np.log2(rows / smallest)) - 1)
    return smallest * 2 ** np.arange(doublings, dtype=np.int64)[::-1]


def _bin(column: Array, levels: int, bins: Array) -> tuple[Array, Array]:
    """Sets each row's bin, with 0 for missing. Returns each bin's lowest and highest value."""
    missing = np.isnan(column)
    if levels or missing.all():
        bins[:] = np.fmax(column, -1) + 1
        return np.zeros(1, np.float32), np.zeros(1, np.float32)
    ordered = np.sort(column[~missing])
    lows = ordered[np.diff(ordered, prepend=np.float32(-np.inf)) > 0]
    if len(lows) > _MOST_BINS:
        lows = np.unique(ordered[np.arange(_MOST_BINS) * len(ordered) // _MOST_BINS])
    highs = ordered[np.append(np.searchsorted(ordered, lows[1:]), len(ordered)) - 1]
    bins[:] = np.searchsorted(lows, column, "right")
    bins[missing] = 0
    return np.append(lows[:1], lows), np.append(lows[:1], highs)
