"""Ridge regression, where one decomposition serves every λ, and L-BFGS-B for the other losses."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import issparse
from sklearn.linear_model import Ridge

from models.arrays import Array, Matrix
from models.families.linear import FAMILY, LinearParams, LinearWeights
from models.families.linear.coefficients import to_fit
from models.families.linear.descent import Solution, descend
from models.families.linear.losses import losses_for
from models.families.linear.penalty import choose_l2
from models.families.linear.quasi_newton import QuasiNewton
from models.family import Fit
from models.run import Run
from models.tasks.tabular.examples import Examples
from models.tasks.tabular.target_link import log_link, unlink

_PENALTIES = [*(10 ** np.arange(5, -4.1, -0.5)).tolist(), 1e-6, 1e-8, 0.0]


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: LinearParams, run: Run
) -> Fit[LinearParams, LinearWeights]:
    problem = _LinearProblem(examples, params)
    l2, tried = params.l2 or 0.0, list[dict[str, float]]()
    if params.l2 is None and validation is not None:
        losses = [_LinearProblem(part, params).loss_on(rest) for part, rest in validation.folds]
        penalties = _PENALTIES[4:17:2] if problem.iterates else _PENALTIES
        patience = 1 if problem.iterates else len(penalties)
        l2, tried = choose_l2(penalties, losses or [problem.loss_on(validation)], run, patience)
    params = params.model_copy(update={"l2": l2})

    if params.solver == "gradient_descent":
        (loss,) = losses_for("squared", None, examples.y, weights := examples.weights())
        solution = descend(problem.x, 1, loss, 1 if weights is None else weights.max(), params, run)
    else:
        solution = problem.solve(l2)
    found = to_fit(problem.encoder, problem.x, solution, params, tried)
    if params.has_log_link:
        found.weights["link"] = log_link()
    return found


class _LinearProblem:
    """One training set, encoded. `solve(l2)` fits it for any penalty."""

    def __init__(self, examples: Examples, params: LinearParams) -> None:
        self.encoder = examples.scaled_encoder(params, params.degree, trend=params.degree == 1)
        self.x, self._params = self.encoder.encode(examples.rows, self.encoder.is_sparse()), params
        signs = examples.directions(params.monotone, self.encoder.features)
        is_ridge = params.loss == "squared" and not signs.any()
        self.iterates = issparse(self.x) or not is_ridge
        # Powers of one column, or columns of very different size, are too alike for XᵀX.
        precise = params.degree > 1 or params.scaling != "zscore"
        self.solve = (
            _ridge(self.x, examples.y, examples.weights(), precise)
            if is_ridge
            else _iterative(self.x, examples, signs, params)
        )

    def loss_on(self, validation: Examples) -> Callable[[float], float]:
        held_out = self.encoder.encode(validation.rows, self.encoder.is_sparse())
        link = log_link() if self._params.has_log_link else None

        def loss(l2: float) -> float:
            solution = self.solve(l2)
            found = validation.loss(
                unlink(link, held_out @ solution.slopes.T + solution.intercepts)
            )
            return found**2 / 2 if self._params.loss == "squared" else found

        return loss


def _iterative(
    x: Matrix, examples: Examples, signs: Array, params: LinearParams
) -> Callable[[float], Solution]:
    """The target is brought to unit size, so that λ means the same for any."""
    power, y = params.power, examples.y
    center, scale = examples.target_scaling(params.has_log_link)
    losses = losses_for(params.loss, power, (y - center) / scale, examples.weights())
    solver = QuasiNewton(x, signs, losses)

    def solve(l2: float) -> Solution:
        found = solver.solve(l2)
        if power is not None:
            return replace(found, intercepts=found.intercepts + np.log(scale))
        return replace(
            found, slopes=found.slopes * scale, intercepts=found.intercepts * scale + center
        )

    return solve


def _ridge(
    x: Matrix, y: Array, weights: Array | None, precise: bool
) -> Callable[[float], Solution]:
    if issparse(x):

        def iterate(l2: float) -> Solution:
            ridge = Ridge(l2, solver="lsqr", tol=1e-9, max_iter=2_000).fit(x, y, weights)
            return Solution(ridge.coef_[None], np.array([ridge.intercept_]), {}, [])

        return iterate

    means, mean_y = (np.average(each, 0, weights) for each in (x, y))
    centered, centered_y = x - means, y - mean_y
    if weights is not None:
        centered *= np.sqrt(weights)[:, None]
        centered_y *= np.sqrt(weights)
    if precise:
        left, singular, right = np.linalg.svd(centered, full_matrices=False)
        eigenvalues, directions, projections = singular**2, right.T, singular * (centered_y @ left)
        kept = singular > 1e-13 * singular.max()
    elif len(x) < x.shape[1]:
        # XXᵀ is the smaller product, and has the same eigenvalues.
        eigenvalues, left = np.linalg.eigh(centered @ centered.T)
        directions, projections = centered.T @ left, centered_y @ left
        kept = eigenvalues > 1e-13 * eigenvalues.max()
    else:
        eigenvalues, directions = np.linalg.eigh(centered.T @ centered)
        projections = (centered_y @ centered) @ directions
        kept = eigenvalues > 1e-13 * eigenvalues.max()
    eigenvalues, directions, projections = eigenvalues[kept], directions[:, kept], projections[kept]

    def solve(l2: float) -> Solution:
        slopes = directions @ (projections / (eigenvalues + l2))
        return Solution(slopes[None], np.array([mean_y - means @ slopes]), {}, [])

    return solve
