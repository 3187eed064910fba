"""Alternating least squares on the rated cells, with its penalties learned from the data.

This is variational Bayes with independent coordinates (Lim and Teh, 2007): each side's
uncertainty adds to the other's penalty. Vectors are drawn toward a guess made from who rated
what, which is the signal that SVD++ uses, at the cost of one truncated SVD.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import diags_array
from sklearn.utils.extmath import randomized_svd

from models.arrays import Array
from models.errors import InputError
from models.families.collaborative import CollaborativeParams, ratings
from models.families.links import sigmoid
from models.kernels.least_squares import solve_rows
from models.tasks.recommend.interactions import Interactions
from models.tasks.recommend.training import FeedbackExamples
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT

#: Work is cut into the same pieces on any number of threads, so that results do not vary.
_CELLS_PER_PIECE = 20_000


_svd = partial(randomized_svd, n_oversamples=4)


class _Side:
    """The users or the items: their cells, vectors and penalties."""

    def __init__(self, cells: Any, width: int, penalty: float, summaries: Array) -> None:
        self.starts, self.others, self.values = cells.indptr, cells.indices, cells.data
        self.counts = np.diff(self.starts)
        self.vectors = np.zeros((len(self.counts), width), np.float32)
        self.variances, self.priors = np.zeros_like(self.vectors), np.zeros_like(self.vectors)
        self.penalties = np.full(width, penalty, np.float32)
        self.features = ratings.describe_choices(summaries, self.counts).astype(np.float32)
        self.guess = np.zeros((self.features.shape[1], width), np.float32)
        # A vector that rests on few ratings is mostly its prior, and so no evidence for it.
        self._reliability = (self.counts / (self.counts + 10)).astype(np.float32)
        weighted = self.features.T * self._reliability
        inverse = np.linalg.inv(weighted @ self.features + 3 * np.eye(len(weighted)))
        self._regress = inverse.astype(np.float32) @ weighted
        edges = np.searchsorted(self.starts, np.arange(0, self.starts[-1], _CELLS_PER_PIECE))
        edges = np.unique(np.append(edges, len(self.counts)))
        self.pieces = list(pairwise(edges))

    def solve(
        self, other: _Side, targets: Array, weights: Array, pool: ThreadPoolExecutor
    ) -> float:
        def piece(span: tuple[int, int]) -> float:
            rows = slice(*span)
            cells = self.starts[span[0] : span[1] + 1], self.others, targets, weights
            prior, solved = (
                (self.priors[rows], self.penalties),
                (self.vectors[rows], self.variances[rows]),
            )
            return float(solve_rows(*cells, other.vectors, other.variances, *prior, *solved))

        return sum(pool.map(piece, self.pieces))

    def logits(self, other: _Side) -> Array:
        rows = np.repeat(np.arange(len(self.counts)), self.counts)
        blocks = (slice(i, i + 2**16) for i in range(0, len(rows), 2**16))
        pairs = ((self.vectors[rows[x]], other.vectors[self.others[x]]) for x in blocks)
        return np.concatenate([ratings.products(*pair) for pair in pairs])

    def learn_priors(self) -> None:
        self.guess = self._regress @ self.vectors
        self.priors = self.features @ self.guess

    def learn_penalties(self) -> None:
        squares = (self.vectors - self.priors) ** 2 + self.variances
        spread = self._reliability @ squares / self._reliability.sum()
        # Factors share one penalty. With one each, weak factors shrink to zero too early.
        spread[:-1] = spread[:-1].mean()
        self.penalties = (1 / spread).astype(np.float32)


def _summaries(cells: Any, count: int, seed: int) -> tuple[Array, Array, Array]:
    """Users and items described by who rated what, and the basis that describes a new user."""
    rated = cells.copy()
    rated.data[:] = 1
    if not count:
        users, items = (np.zeros((size, 0), np.float32) for size in cells.shape)
        return users, items, items
    left, right = (np.maximum(rated.sum(axis=axis), 1) for axis in (1, 0))
    normalized = diags_array(left**-0.5) @ rated @ diags_array(right**-0.25)
    user_basis, _, item_basis = _svd(normalized, count, n_iter=2, random_state=seed)
    return rated @ item_basis.T, rated.T @ user_basis, item_basis.T


class VariationalAls:
    def __init__(self, examples: FeedbackExamples, params: CollaborativeParams, seed: int) -> None:
        data, self._means = examples.data, examples.means
        self._binary = examples.source.scale.kind == "binary"
        tiny = len(data) < FEWEST_ROWS_TO_SPLIT
        self._learns_penalties = params.l2 is None and not tiny
        self.center, self.spread = 0.0, 1.0
        if not self._binary:
            self.center, self.spread = float(self._means[-1]), float(data.values.std()) or 1.0
        self.precision = 1.5 if self._learns_penalties and not self._binary else 1.0

        cells = data.matrix(((data.values - self.center) / self.spread).astype(np.float32))
        count = min(params.choice_features or 0, min(data.shape) // 8)
        user_summaries, item_summaries, self._basis = _summaries(cells, count, seed)
        width, penalty = params.factors + 1, params.l2 or (0.01 if tiny else 5.0)
        self.users = _Side(cells, width, penalty, user_summaries)
        self.items = _Side(cells.T.tocsr(), width, penalty, item_summaries)
        self._learns_priors = not tiny

        means = self._means.clip(0.02, 0.98) if self._binary else self._means
        standardized = (means - self.center) / self.spread
        levels = np.log(means / (1 - means)) if self._binary else standardized
        self._unknown_level = levels[-1]
        self.items.vectors[:, -1] = self.items.priors[:, -1] = levels[:-1]
        residuals = cells.copy()
        residuals.data = (data.values - self._means[data.items]).astype(np.float32)
        self.items.vectors[:, :-1] = _initial_factors(residuals, self.items, params.factors, seed)

    def step(self, pool: ThreadPoolExecutor) -> None:
        for side, other in ((self.users, self.items), (self.items, self.users)):
            targets, weights = side.values, np.full(len(side.values), self.precision, np.float32)
            if self._binary:
                targets, weights = ratings.logistic_cells(side.values, side.logits(other))
            try:
                error = side.solve(other, targets, weights, pool)
            except ZeroDivisionError:
                # The kernel raises this when a number has overflowed.
                error = np.inf
            if not (np.isfinite(error) and np.isfinite(side.vectors).all()):
                raise InputError("diverged", "The factors overflowed. Raise `l2`, or leave it out.")
            if self._learns_priors:
                side.learn_priors()
            if not self._learns_penalties:
                side.variances[:] = 0
                continue
            side.learn_penalties()
            if not self._binary:
                self.precision = min(self.precision * len(targets) / max(error, 1e-9), 1e3)

    def error(self, cells: Interactions) -> float:
        raw = ratings.products(self.users.vectors[cells.users], self.items.vectors[cells.items])
        guess = sigmoid(raw) if self._binary else raw * self.spread + self.center
        return float(np.sqrt(np.mean((guess - cells.values) ** 2)))

    def state(self) -> ratings.RatingWeights:
        unknown = np.zeros((1, self.items.vectors.shape[1]), np.float32)
        variances = np.vstack([self.items.variances, unknown])
        unknown[0, -1] = self._unknown_level
        return {
            "means": self._means,
            "center": self.center,
            "spread": self.spread,
            "precision": self.precision,
            "users": self.users.vectors.copy(),
            "counts": self.users.counts,
            "items": np.vstack([self.items.vectors, unknown]),
            "variances": variances,
            "penalties": self.users.penalties,
            "guess": self.users.guess,
            "item_summaries": self._basis.astype(np.float16),
        }


def _initial_factors(residuals: Any, items: _Side, count: int, seed: int) -> Array:
    """Start from the patterns in the ratings and in the choices. From noise, factors fade."""
    factors = np.random.default_rng(seed).normal(0, 0.1, (len(items.counts), count))
    _, _, basis = _svd(residuals, (count + 1) // 2, n_iter=1, random_state=seed)
    patterns = basis.T / (np.linalg.norm(basis.T, axis=1, keepdims=True) + 1e-9)
    known = np.column_stack(
        [patterns * np.sqrt(items.counts / (items.counts + 10))[:, None], items.features[:, 3:]]
    )[:, :count]
    factors[:, : known.shape[1]] = known / 2
    return factors
