"""Ridge regression: one decomposition serves every λ."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import issparse
from sklearn.linear_model import Ridge

from models.arrays import Array, Matrix
from models.families.linear import FAMILY, LinearParams, LinearWeights
from models.families.linear.descent import Solution, descend
from models.families.linear.penalty import choose_l2, to_fit
from models.family import Fit
from models.run import Run
from models.tasks.tabular.examples import Examples

_PENALTIES = [*(10 ** np.arange(5, -4.1, -0.5)).tolist(), 1e-6, 1e-8, 0.0]


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: LinearParams, run: Run
) -> Fit[LinearParams, LinearWeights]:
    problem = _Problem(examples, params)
    encoder, x, y, solve = problem.encoder, problem.x, examples.y, problem.solve

    l2, tried = params.l2 or 0.0, list[dict[str, float]]()
    if params.l2 is None and validation is not None:
        losses = [_Problem(part, params).loss_on(rest) for part, rest in validation.folds]
        penalties = _PENALTIES[4:17:2] if issparse(x) else _PENALTIES
        patience = 1 if issparse(x) else len(penalties)
        l2, tried = choose_l2(penalties, losses or [problem.loss_on(validation)], run, patience)
    params = params.model_copy(update={"l2": l2})

    if params.solver == "gradient_descent":

        def loss(outputs: Array) -> tuple[float, Array]:
            errors = outputs - y[:, None]
            return float(np.mean(errors**2) / 2), errors / len(y)

        solution = descend(x, 1, loss, 1.0, params, run)
    else:
        slopes, intercept = solve(l2)
        solution = Solution(slopes[None], np.array([intercept]), {}, [])
    return to_fit(encoder, x, solution, params, tried)


class _Problem:
    def __init__(self, examples: Examples, params: LinearParams) -> None:
        self.encoder = examples.scaled_encoder(params, params.degree, trend=params.degree == 1)
        self.x = self.encoder.encode(examples.rows, self.encoder.is_sparse())
        # Powers of one column, or columns of very different size, are too alike for XᵀX.
        self.solve = _solver(self.x, examples.y, params.degree > 1 or params.scaling != "zscore")

    def loss_on(self, validation: Examples) -> Callable[[float], float]:
        held_out = self.encoder.encode(validation.rows, self.encoder.is_sparse())

        def loss(l2: float) -> float:
            slopes, intercept = self.solve(l2)
            return float(np.mean((held_out @ slopes + intercept - validation.y) ** 2) / 2)

        return loss


def _solver(x: Matrix, y: Array, precise: bool) -> Callable[[float], tuple[Array, float]]:
    """A function from λ to the slopes and the intercept."""
    if issparse(x):

        def iterate(l2: float) -> tuple[Array, float]:
            ridge = Ridge(l2, solver="lsqr", tol=1e-9, max_iter=2_000).fit(x, y)
            return ridge.coef_, float(ridge.intercept_)

        return iterate

    means = x.mean(axis=0)
    centered, centered_y = x - means, y - y.mean()
    if precise or len(x) < x.shape[1]:
        left, singular, right = np.linalg.svd(centered, full_matrices=False)
        strengths, directions, reach = singular**2, right.T, singular * (centered_y @ left)
        kept = singular > 1e-13 * singular.max()
    else:
        strengths, directions = np.linalg.eigh(centered.T @ centered)
        reach = (centered_y @ centered) @ directions
        kept = strengths > 1e-13 * strengths.max()

    def solve(l2: float) -> tuple[Array, float]:
        slopes = directions[:, kept] @ (reach[kept] / (strengths[kept] + l2))
        return slopes, float(y.mean() - means @ slopes)

    return solve
