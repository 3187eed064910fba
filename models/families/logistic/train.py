"""Logistic regression by the solver that suits the table, warm-started along the path of λ."""

import warnings
from collections.abc import Callable
from functools import cache
from math import log10

import numpy as np
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.linear_model import LogisticRegression

from models.arrays import Array
from models.errors import InputError
from models.families.linear import LinearWeights
from models.families.linear.coefficients import to_fit
from models.families.linear.descent import Solution, descend
from models.families.linear.penalty import choose_l2
from models.families.linear.quasi_newton import QuasiNewton
from models.families.links import cross_entropies, probabilities
from models.families.logistic import FAMILY, LogisticParams
from models.families.logistic.dual import DualAscent
from models.families.logistic.newton import Newton
from models.family import Fit
from models.run import Run
from models.tasks.tabular.examples import Examples

_PENALTIES = (10 ** np.arange(3, -4.1, -0.5)).tolist()
#: The intercept of a class that no training row has.
_ABSENT_LOGIT = -30.0
#: A few rows can be separable by luck, which rewards ever smaller penalties. So each factor of 10
#: below λ = 1 must gain this much in the log likelihood of all held-out rows.
_EVIDENCE_PER_DECADE = 4.0
_MOST_WEIGHTS_FOR_NEWTON = 200
_UNCHECKED = {"assume_finite": True, "skip_parameter_validation": True}


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: LogisticParams, run: Run
) -> Fit[LogisticParams, LinearWeights]:
    problem = _LogisticProblem(examples, params)
    encoder, x = problem.encoder, problem.data[0]

    l2, tried = params.l2 or 0.0, list[dict[str, float]]()
    if params.l2 is None and validation is not None:
        losses = [_LogisticProblem(part, params).loss_on(rest) for part, rest in validation.folds]
        scored = sum(len(rest) for _, rest in validation.folds) or len(validation)
        l2, tried = choose_l2(
            _PENALTIES,
            losses or [problem.loss_on(validation)],
            run,
            patience=2,
            complexity_cost=lambda l2: _EVIDENCE_PER_DECADE * max(0, -log10(l2)) / scored,
        )
    params = params.model_copy(update={"l2": l2})

    outputs = 1 if examples.classes == 2 else examples.classes
    if params.solver == "gradient_descent":
        curvature = (0.25 if outputs == 1 else 0.5) * problem.shares.max() * len(examples)
        solution = descend(x, outputs, problem.loss, curvature, params, run)
    else:
        solution = problem.solve(l2)

    signature = examples.head.signature()
    if outputs > 1:
        return to_fit(encoder, x, solution, params, tried, signature["classes"])
    # The weights give the second class's log-odds. Users read them as the positive one's.
    sign = -1.0 if signature["positive"] == signature["classes"][0] else 1.0
    return to_fit(encoder, x, solution, params, tried, sign=sign)


class _LogisticProblem:
    """One training set, encoded. `solve(l2)` fits it for any penalty."""

    def __init__(self, examples: Examples, params: LogisticParams) -> None:
        self.encoder = examples.scaled_encoder(params, params.degree, trend=params.degree == 1)
        x, y = self.encoder.encode(examples.rows, self.encoder.is_sparse()), examples.y.astype(int)
        present, self._class_weight = len(np.unique(y)), params.class_weight
        if present < 2:
            raise InputError("one_class", "The training rows have one class. Split them otherwise.")
        self.data, self._classes = (x, y, examples.weights(params.class_weight)), examples.classes
        self.shares = (np.ones(len(y)) if self.data[2] is None else self.data[2]) / len(y)
        signs = examples.directions(params.monotone, self.encoder.features)
        self.solve = cache(QuasiNewton(x, signs, [self.loss]).solve if signs.any() else self._solve)
        steps = min(params.max_iterations, 1_000)
        self._solver: DualAscent | Newton | None = None
        if issparse(x) and len(self.encoder.features) > self.encoder.dense_width:
            self._solver = DualAscent(*self.data)
        # Newton's method needs few steps, but each costs the square of the number of weights.
        elif x.shape[1] * (1 if present == 2 else present) <= _MOST_WEIGHTS_FOR_NEWTON:
            self._solver = Newton(x, y, self.shares)
        self._model = LogisticRegression(warm_start=True, tol=1e-6, max_iter=steps)

    def loss(self, logits: Array) -> tuple[float, Array]:
        y, errors = self.data[1], probabilities(logits)
        errors[np.arange(len(y)), y] -= 1
        gradient = errors[:, -logits.shape[1] :] * self.shares[:, None]
        return float(cross_entropies(logits, y) @ self.shares), gradient

    def loss_on(self, validation: Examples) -> Callable[[float], float]:
        held_out = self.encoder.encode(validation.rows, self.encoder.is_sparse())
        truth, weights = validation.y.astype(int), validation.weights(self._class_weight)

        def loss(l2: float) -> float:
            solution = self.solve(l2)
            logits = held_out @ solution.slopes.T + solution.intercepts
            return float(np.average(cross_entropies(logits, truth), weights=weights))

        return loss

    def _solve(self, l2: float) -> Solution:
        slopes, intercepts, converged = self._of_present_classes(l2)
        if len(present := np.unique(self.data[1])) < self._classes:
            found, rows = (slopes, intercepts), present[-len(slopes) :]
            slopes = np.zeros((self._classes, slopes.shape[1]))
            intercepts = np.full(self._classes, _ABSENT_LOGIT)
            intercepts[present] = 0.0
            slopes[rows], intercepts[rows] = found
        steps = self._model.max_iter
        stalled = f"The solver had not converged after {steps} iterations. Raise `l2`."
        return Solution(slopes, intercepts, {}, [] if converged else [stalled])

    def _of_present_classes(self, l2: float) -> tuple[Array, Array, bool]:
        model = self._model.set_params(alpha=l2)
        if self._solver is not None and l2:
            *found, converged = self._solver.solve(l2)
            if converged:
                return found[0], found[1], True
            # The dual is slow where large numbers stand beside the text, or λ is tiny.
            (model.coef_, model.intercept_), self._solver = found, None
        # L-BFGS takes the rest. Its warnings are no news, as convergence is checked below.
        # Its checks of input that we built take a seventh of a small job.
        with warnings.catch_warnings(action="ignore"), config_context(**_UNCHECKED):
            model.fit(*self.data)
        return model.coef_.copy(), model.intercept_.copy(), model.n_iter_.max() < model.max_iter
