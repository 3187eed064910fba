"""Logistic regression by scikit-learn's solvers, warm-started along the path of λ."""

import warnings
from functools import cache

import numpy as np
from sklearn.linear_model import LogisticRegression

from models.arrays import Array, Matrix
from models.errors import InputError
from models.families.linear import LinearWeights
from models.families.linear.descent import Solution, descend
from models.families.linear.penalty import choose_l2, to_fit
from models.families.links import cross_entropies, probabilities
from models.families.logistic import FAMILY, LogisticParams
from models.family import Fit
from models.run import Run
from models.tasks.tabular.examples import Examples

_PENALTIES = (10 ** np.arange(3, -4.1, -0.5)).tolist()
#: The intercept of a class that no training row has.
_ABSENT_LOGIT = -30.0


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: LogisticParams, run: Run
) -> Fit[LogisticParams, LinearWeights]:
    encoder = examples.scaled_encoder(params, params.degree)
    sparse = encoder.is_sparse()
    x, y = encoder.encode(examples.rows, sparse), examples.y.astype(int)
    weights = examples.weights(params.class_weight)
    solve = cache(_Solver(x, y, weights, examples.classes, params.max_iterations))

    l2, tried = params.l2 or 0.0, list[dict[str, float]]()
    if params.l2 is None and validation is not None:
        held_out, truth = encoder.encode(validation.rows, sparse), validation.y.astype(int)
        held_out_weights = validation.weights(params.class_weight)

        def validation_loss(l2: float) -> float:
            solution = solve(l2)
            logits = held_out @ solution.slopes.T + solution.intercepts
            return float(np.average(cross_entropies(logits, truth), weights=held_out_weights))

        l2, tried = choose_l2(_PENALTIES, validation_loss, run, patience=2)
    params = params.model_copy(update={"l2": l2})

    outputs = 1 if examples.classes == 2 else examples.classes
    if params.solver == "gradient_descent":
        shares = (np.ones(len(y)) if weights is None else weights) / len(y)
        truth_table = np.eye(examples.classes)[y][:, -outputs:]

        def loss(logits: Array) -> tuple[float, Array]:
            errors = probabilities(logits)[:, -outputs:] - truth_table
            return float(cross_entropies(logits, y) @ shares), errors * shares[:, None]

        curvature = (0.25 if outputs == 1 else 0.5) * shares.max() * len(y)
        solution = descend(x, outputs, loss, curvature, params, run)
    else:
        solution = solve(l2)

    signature = examples.head.signature()
    if outputs > 1:
        return to_fit(encoder, x, solution, params, tried, signature["classes"])
    # The weights give the second class's log-odds. Users read them as the positive one's.
    sign = -1.0 if signature["positive"] == signature["classes"][0] else 1.0
    return to_fit(encoder, x, solution, params, tried, sign=sign)


class _Solver:
    def __init__(
        self, x: Matrix, y: Array, weights: Array | None, classes: int, steps: int
    ) -> None:
        present = len(np.unique(y))
        if present < 2:
            raise InputError("one_class", "The training rows have one class. Split them otherwise.")
        self._data, self._classes = (x, y, weights), classes
        # Newton's method needs few steps, but each costs the square of the number of weights.
        self._few_weights = x.shape[1] * (1 if present == 2 else present) <= 200
        self._model = LogisticRegression(warm_start=True, tol=1e-6, max_iter=min(steps, 1_000))

    def __call__(self, l2: float) -> Solution:
        solver = "newton-cholesky" if self._few_weights and l2 else "lbfgs"
        model = self._model.set_params(alpha=l2, solver=solver)
        # Its notices of switching solvers are no news to a user. Convergence is checked below.
        with warnings.catch_warnings(action="ignore"):
            model.fit(*self._data)
        slopes, intercepts = model.coef_.copy(), model.intercept_.copy()
        if len(model.classes_) < self._classes:
            rows = model.classes_[-len(slopes) :]
            slopes = np.zeros((self._classes, slopes.shape[1]))
            intercepts = np.full(self._classes, _ABSENT_LOGIT)
            intercepts[model.classes_] = 0.0
            slopes[rows], intercepts[rows] = model.coef_, model.intercept_
        stalled = f"The solver had not converged after {model.max_iter} iterations. Raise `l2`."
        converged = model.n_iter_.max() < model.max_iter
        return Solution(slopes, intercepts, {}, [] if converged else [stalled])
