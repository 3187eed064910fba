"""A conditional logit: within each query, a softmax over its rows' weighted signals."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from models.arrays import Array

_MOST_STEPS = 25
#: Of the Gaussian prior around the weights that are given.
_PRECISION = 2.0


@dataclass(frozen=True)
class Choices:
    #: Shaped (rows, signals).
    signals: Array
    #: Per row: its query's number, from 0 and rising, and how much it was chosen.
    queries: Array
    chosen: Array
    #: Added to the logits. For a sampled row, the logarithm of the rows that it stands for.
    offsets: Array

    @cached_property
    def starts(self) -> Array:
        return np.flatnonzero(np.diff(self.queries, prepend=-1))

    def with_signals(self, columns: Array) -> Choices:
        return replace(self, signals=np.ascontiguousarray(self.signals[:, columns]))

    def log_totals(self, weights: Array) -> tuple[Array, Array]:
        """The logits, and the logarithm of each query's sum of their exponentials."""
        logits = self.signals @ weights.astype(np.float32) + self.offsets
        highest = np.maximum.reduceat(logits, self.starts)
        totals = np.add.reduceat(np.exp(logits - highest[self.queries]), self.starts)
        return logits, highest + np.log(totals)

    def fit(self, prior: Array, start: Array | None = None) -> tuple[Array, Array]:
        """By Newton's method. Returns the weights and their covariance."""
        masses = np.add.reduceat(self.chosen, self.starts)

        def loss_and_chances(weights: Array) -> tuple[float, Array]:
            logits, totals = self.log_totals(weights)
            logs = logits - totals[self.queries]
            penalty = _PRECISION / 2 * np.sum((weights - prior) ** 2)
            return float(penalty - np.sum(self.chosen * logs, dtype=float)), np.exp(logs)

        weights = prior if start is None else start
        loss, chances = loss_and_chances(weights)
        for _ in range(_MOST_STEPS):
            expected = chances * masses[self.queries]
            weighted = self.signals * expected[:, None]
            means = np.add.reduceat(weighted, self.starts).astype(float)
            hessian = self.signals.T @ weighted - means.T / np.maximum(masses, 1e-9) @ means
            covariance = np.linalg.inv(hessian + _PRECISION * np.eye(len(prior)))
            gradient = (expected - self.chosen) @ self.signals + _PRECISION * (weights - prior)
            step = covariance @ gradient
            if step @ gradient < 0.05:
                break
            while (tried := loss_and_chances(weights - step))[0] > loss and np.abs(
                step
            ).max() > 1e-4:
                step /= 2
            weights, (loss, chances) = weights - step, tried
        return weights, covariance

    def fit_among(self, kept: Array, prior: Array, start: Array | None = None) -> Array:
        """With the weights of the signals that are not `kept` held at 0."""
        weights = np.zeros(len(prior))
        if kept.any():
            first = None if start is None else start[kept]
            weights[kept], _ = self.with_signals(kept).fit(prior[kept], first)
        return weights


def backward_elimination(weights: Array, covariance: Array, optional: Array) -> Array:
    """Which signals stay, after dropping one by one those within 1.5 standard errors of 0."""
    weights, covariance, kept = weights.copy(), covariance.copy(), np.ones(len(weights), bool)
    while len(open_ := np.flatnonzero(kept & optional)):
        squares = weights[open_] ** 2 / covariance[open_, open_]
        if squares.min() >= 1.5**2:
            break
        weakest = open_[squares.argmin()]
        # The others as they would be with this one held at 0.
        pull = covariance[weakest] / covariance[weakest, weakest]
        weights -= pull * weights[weakest]
        covariance -= np.outer(pull, covariance[weakest])
        kept[weakest] = False
    return kept
