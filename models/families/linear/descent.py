"""Batch gradient descent for linear and logistic models, with its cost on record."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import hstack, issparse
from scipy.sparse.linalg import aslinearoperator, eigsh

from models.arrays import Array, Matrix
from models.errors import InputError
from models.families.linear import CoefficientParams
from models.run import Run

#: Outputs to the mean loss, and to its gradient by those outputs.
Loss = Callable[[Array], tuple[float, Array]]
_MOST_COSTS_KEPT = 2_000


@dataclass
class Solution:
    #: Shaped (outputs, features).
    slopes: Array
    intercepts: Array
    details: dict[str, Any]
    warnings: list[str]


def descend(
    x: Matrix, outputs: int, loss: Loss, curvature: float, params: CoefficientParams, run: Run
) -> Solution:
    """`curvature` bounds the second derivative of one row's loss."""
    count, width = x.shape
    decay = (params.l2 or 0.0) / count
    safe_rate = 1 / (curvature * _largest_eigenvalue(x) + decay)
    rate = params.learning_rate or safe_rate
    slopes, intercepts = np.zeros((outputs, width)), np.zeros(outputs)
    costs: list[float] = []
    converged = False
    with np.errstate(over="ignore", invalid="ignore"):
        for iteration in range(params.max_iterations + 1):
            mean_loss, gradient = loss(x @ slopes.T + intercepts)
            costs.append(mean_loss + decay * float((slopes**2).sum()) / 2)
            run.report(iteration / params.max_iterations, iteration, cost=costs[-1])
            if iteration:
                drop = costs[-2] - costs[-1]
                tolerance = 1e-14 * costs[0] if params.tolerance is None else params.tolerance
                if _diverged(costs):
                    raise InputError("diverged", _advice(costs, rate, safe_rate, params))
                converged = -1e-14 * costs[0] <= drop <= tolerance
            if converged or iteration == params.max_iterations:
                break
            slopes -= rate * ((x.T @ gradient).T + decay * slopes)
            intercepts -= rate * gradient.sum(axis=0)
    if costs[-1] > costs[0] * (1 + 1e-12):
        raise InputError("diverged", _advice(costs, rate, safe_rate, params))

    every = -(-len(costs) // _MOST_COSTS_KEPT)
    details = {
        "iterations": len(costs) - 1,
        "converged": converged,
        "learning_rate": rate,
        "cost_history": costs[::every],
        "cost_history_step": every,
    }
    warning = (
        f"Gradient descent had not converged after {params.max_iterations} iterations. Raise "
        "`max_iterations`, change `learning_rate`, or use the direct solver."
    )
    return Solution(slopes, intercepts, details, [] if converged else [warning])


def _diverged(costs: list[float]) -> bool:
    """A logistic cost can rise once and recover, so a short excursion is let pass."""
    return not costs[-1] <= 1e6 * costs[0] or (len(costs) > 20 and min(costs[-20:]) > costs[0])


def _advice(costs: list[float], rate: float, safe_rate: float, params: CoefficientParams) -> str:
    scale = "" if params.scaling == "zscore" else ' Setting `scaling` to "zscore" allows more.'
    return (
        f"Gradient descent diverged: the cost rose from {costs[0]:.4g} to {costs[-1]:.4g} by "
        f"iteration {len(costs) - 1}. The learning rate {rate:g} is too large. Lower "
        f"`learning_rate` to about {safe_rate:.2g}, or leave it out.{scale}"
    )


def _largest_eigenvalue(x: Matrix) -> float:
    """Of XᵀX / m with the intercept's column of ones."""
    ones = np.ones((x.shape[0], 1))
    design = aslinearoperator(hstack([x, ones]) if issparse(x) else np.hstack([x, ones]))
    start = np.random.default_rng(0).random(design.shape[1])
    return float(eigsh(design.T @ design, 1, v0=start, return_eigenvectors=False)[0]) / len(ones)
