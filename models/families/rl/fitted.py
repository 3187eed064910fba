"""Fitted Q iteration, with kernel ridge regression on a few centers.

Actions differ little in value, so the state's value is fitted on all rows, and then what each
action adds to it. The features never change, so an iteration is a few matrix products.
"""

from math import ceil, log

import numpy as np

from models.arrays import Array, sample_rows
from models.errors import LimitError
from models.families.rl import RlParams
from models.families.rl.values import Centers, RlWeights, encode
from models.family import Fit
from models.features.extract import FeatureExtractor
from models.features.params import FeatureParams
from models.features.rows import Rows
from models.features.scaled import ScaledEncoder
from models.run import Run
from models.tasks.control.training import Experience

_BLOCK_ROWS = 2_048
#: Rows times centers or features, which bounds memory. A longer log is sampled.
_MOST_CELLS = 30_000_000
_MOST_FEATURES = 1_000
_NEIGHBORS_PER_SUPPORT = 5
#: What an action adds to a state's value is small and rests on fewer rows, so it is shrunk more.
_ACTION_PENALTY = 5
_ROWS_AT_PLAIN_PENALTY = 5_000


def fit_q_iteration(experience: Experience, params: RlParams, run: Run) -> Fit[RlParams, RlWeights]:
    data, actions, gamma = experience.log, experience.actions, params.gamma
    extractor = FeatureExtractor.fit(experience.inputs, Rows(data.states), FeatureParams(), [])
    encoder = ScaledEncoder.fit(extractor, Rows(data.states), "zscore")
    if (features := len(encoder.features)) > _MOST_FEATURES:
        raise LimitError(
            "model_too_large",
            f"The state has {features:,} numbers and category values, and fitted Q iteration takes "
            f"{_MOST_FEATURES:,}. Leave columns such as ids out of `state`.",
        )
    most_rows = _MOST_CELLS // max(params.centers, features, 100)
    kept = sample_rows(np.arange(len(data)), most_rows, run.seed)
    warnings = [f"The fit used a sample of {len(kept):,} rows."] if len(kept) < len(data) else []
    data = data.take(kept[np.argsort(data.actions[kept], kind="stable")])
    x, next_x = (encode(encoder, Rows(states)) for states in (data.states, data.next_states))

    points, supported = _place_centers(x, data.actions, actions, params, run.seed)
    spread = float(x.var(axis=0).sum()) or 1.0
    basis = _NystromBasis(points, 0.5 / (params.width**2 * spread))
    state_features, _, farthest = basis.features(x)
    next_features, cells, _ = basis.features(next_x)
    penalty_mask = np.where(supported, 0, -np.inf)[cells].T.copy()
    edges = np.searchsorted(data.actions, np.arange(actions + 1))
    spans = list(map(slice, edges[:-1], edges[1:], strict=True))
    # Bootstrapping compounds errors at the edge of a log, which more rows do not remove.
    penalty = params.l2 * max(1.0, len(data) / _ROWS_AT_PLAIN_PENALTY) ** 0.5
    shared = _ridge_solver(state_features, penalty)
    solvers = [_ridge_solver(state_features[span], _ACTION_PENALTY * penalty) for span in spans]

    iterations = params.iterations or _default_iterations(gamma)
    # No return lies outside these bounds, and holding values to them rules out divergence.
    horizon = float(np.sum(gamma ** np.arange(iterations)))
    ends = np.outer([data.rewards.min(), data.rewards.max()], [1, horizon])
    lowest, highest = float(ends.min()), float(ends.max())
    targets, discounts = data.rewards, gamma * ~data.done
    for step in range(1, iterations + 1):
        offset, scale = float(targets.mean()), float(targets.std()) or 1.0
        scaled = ((targets - offset) / scale).astype(np.float32)
        common = shared @ scaled
        rest = scaled - state_features @ common
        slopes = common + np.stack([x @ rest[span] for x, span in zip(solvers, spans, strict=True)])
        best = (slopes @ next_features.T + penalty_mask).max(axis=0) * scale + offset
        before, targets = targets, data.rewards + discounts * best.clip(lowest, highest)
        run.report(step / iterations, step, change=np.abs(targets - before).mean())

    weights: RlWeights = {
        "method": "fitted",
        "encoder": encoder.state,
        "centers": points,
        "sharpness": basis.sharpness,
        "heights": slopes @ basis.whitening.T * scale,
        "offset": offset,
        "supported": supported,
        # Squared: twice as far from a center as any logged state, and half the spread at least.
        "reach": max(4 * farthest, spread / 4),
    }
    settled = params.model_copy(update={"iterations": iterations})
    return Fit(weights, settled, details={"centers": len(points)}, warnings=warnings)


def _default_iterations(gamma: float) -> int:
    return min(1_000, ceil(log(0.005) / log(min(max(gamma, 1e-9), 0.999))))


def _place_centers(
    x: Array, taken: Array, actions: int, params: RlParams, seed: int
) -> tuple[Array, Array]:
    """Spread centers over the states as k-means++ does, and find the actions logged near each."""
    random, columns = np.random.default_rng(seed), np.ascontiguousarray(x.T)
    neighbors = min(len(x), _NEIGHBORS_PER_SUPPORT * params.min_support * actions)
    nearest, cells = np.full(len(x), np.inf), np.zeros(len(x), int)
    chosen: list[int] = []
    nearby = []
    while len(chosen) < params.centers and nearest.any():
        chances = nearest / nearest.sum() if chosen else None
        chosen.append(int(random.choice(len(x), p=chances)))
        distances = np.square(columns - x[chosen[-1], :, None]).sum(axis=0)
        cells[distances < nearest] = len(chosen) - 1
        nearest = np.minimum(nearest, distances)
        closest = np.argpartition(distances, neighbors - 1)[:neighbors]
        nearby.append(np.bincount(taken[closest], minlength=actions))
    in_cell = np.bincount(cells * actions + taken, minlength=len(chosen) * actions).reshape(
        -1, actions
    )
    # A center with few rows of its own borrows its nearest ones.
    counts = np.where(in_cell.sum(axis=1, keepdims=True) >= neighbors, in_cell, nearby)
    return x[chosen], counts >= np.minimum(params.min_support, counts.max(axis=1, keepdims=True))


class _NystromBasis:
    """Whitened radial basis functions, on which ridge approximates kernel ridge regression."""

    def __init__(self, points: Array, sharpness: float) -> None:
        self.sharpness, self._centers = sharpness, Centers(points)
        kernel = np.exp(-sharpness * self._centers.squared_distances(points))
        sizes, directions = np.linalg.eigh(kernel)
        self.whitening = directions[:, sizes > 1e-6] / np.sqrt(sizes[sizes > 1e-6])

    def features(self, x: Array) -> tuple[Array, Array, float]:
        """Also each row's nearest center, and the largest squared distance to one."""
        features = np.empty((len(x), self.whitening.shape[1]), np.float32)
        cells, farthest = np.empty(len(x), int), 0.0
        for start in range(0, len(x), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            distances = self._centers.squared_distances(x[block])
            features[block] = np.exp(-self.sharpness * distances) @ self.whitening
            cells[block] = distances.argmin(axis=1)
            farthest = max(farthest, float(distances.min(axis=1).max()))
        return features, cells, farthest


def _ridge_solver(features: Array, l2: float) -> Array:
    """The matrix that takes targets to their ridge weights."""
    exact = features.astype(float)
    inverse = np.linalg.inv(exact.T @ exact + l2 * np.eye(exact.shape[1]))
    return np.asarray(inverse @ exact.T, np.float32)
