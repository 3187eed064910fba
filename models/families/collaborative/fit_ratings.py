"""Fit the rating model, and choose its penalty and iterations on validation."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from models.families.collaborative import CollaborativeParams
from models.families.collaborative.alternating import VariationalAls
from models.families.collaborative.ratings import RatingWeights
from models.families.selection import EarlyStopping, line_search
from models.run import Run
from models.tasks.recommend.interactions import Interactions
from models.tasks.recommend.training import FeedbackExamples
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT

#: Past so many cells, fewer settings are tried.
LARGE_CELLS = 2_000_000
_MOST_ITERATIONS = 40
_CHOICE_FEATURES = 48
_FIRST_L2 = 2.7
_MOST_VALIDATION_CELLS = 200_000


def fit_ratings(
    examples: FeedbackExamples,
    validation: Interactions | None,
    params: CollaborativeParams,
    run: Run,
) -> tuple[RatingWeights, dict[str, Any]]:
    """Returns the model and the params that it settled."""

    def fit(l2: float | None, features: int, run: Run) -> tuple[float, tuple[RatingWeights, Any]]:
        given = params.choice_features
        settled = {"l2": l2, "choice_features": features if given is None else given}
        filled = params.model_copy(update=settled)
        error, state, iterations = _iterate(examples, validation, filled, run)
        return error, (state, settled | {"iterations": iterations})

    if params.l2 is not None or validation is None:
        return fit(params.l2, _CHOICE_FEATURES, run)[1]
    # Learned penalties suit noisy ratings. Where ratings are few but exact, they take the
    # pattern for noise, and a small fixed penalty does far better.
    learned_error, learned = fit(None, _CHOICE_FEATURES, run.within(0, 0.6))
    large = len(examples.data) > LARGE_CELLS
    rest = run.within(0.6, 1)
    fixed = cache(lambda l2: fit(l2, 0, rest))
    if fixed(_FIRST_L2)[0] >= learned_error:
        return learned
    return line_search(fixed, _FIRST_L2, 1 / 3, most_fits=2 if large else 4)[1]


def _iterate(
    examples: FeedbackExamples,
    validation: Interactions | None,
    params: CollaborativeParams,
    run: Run,
) -> tuple[float, RatingWeights, int]:
    """Returns the validation error, the model and its number of iterations."""
    solver = VariationalAls(examples, params, run.seed)
    chooses = params.iterations is None and validation is not None
    usual = 200 if len(examples.data) < FEWEST_ROWS_TO_SPLIT else 15
    most = params.iterations or (_MOST_ITERATIONS if chooses else usual)
    if validation is not None:
        stride = len(validation) // _MOST_VALIDATION_CELLS + 1
        validation = validation.take(slice(None, None, stride))
    stopping, error, state = EarlyStopping(patience=3, tolerance=1e-3), np.inf, None
    with ThreadPoolExecutor(run.threads_for(len(examples.data) * 10)) as pool:
        for iteration in range(1, most + 1):
            solver.step(pool)
            if validation is None:
                run.report(iteration / most)
                continue
            run.report(iteration / most, iteration, validation=(error := solver.error(validation)))
            if chooses and stopping.record(error):
                state = solver.state()
            elif stopping.should_stop:
                break
    if state is None:
        return error, solver.state(), most
    return stopping.best_loss, state, stopping.best_step
