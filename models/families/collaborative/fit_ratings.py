"""Fit the rating model, and choose its penalty and iterations on validation."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from models.arrays import State
from models.families.climb import climb
from models.families.collaborative import CollaborativeParams
from models.families.collaborative.alternating import Fitter
from models.run import Run
from models.tasks.recommend.interactions import Interactions
from models.tasks.recommend.training import Lesson
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT

#: Past so many cells, fewer settings are tried.
LARGE = 2_000_000
_MOST_ITERATIONS = 40
_CHOICE_FEATURES = 48
_FIRST_L2 = 2.7
_MOST_VALIDATION_CELLS = 200_000


def fit_ratings(
    lesson: Lesson, validation: Interactions | None, params: CollaborativeParams, run: Run
) -> tuple[State, dict[str, Any]]:
    """Returns the model and the params that it settled."""

    def fit(l2: float | None, features: int, run: Run) -> tuple[float, tuple[State, Any]]:
        given = params.choice_features
        settled = {"l2": l2, "choice_features": features if given is None else given}
        error, state, iterations = _iterate(
            lesson, validation, params.model_copy(update=settled), run
        )
        return error, (state, settled | {"iterations": iterations})

    if params.l2 is not None or validation is None:
        return fit(params.l2, _CHOICE_FEATURES, run)[1]
    # Learned penalties suit noisy ratings. Where ratings are few but exact, they take the
    # pattern for noise, and a small fixed penalty does far better.
    learned_error, learned = fit(None, _CHOICE_FEATURES, run.within(0, 0.6))
    large = len(lesson.data) > LARGE
    rest = run.within(0.6, 1)
    fixed = cache(lambda l2: fit(l2, 0, rest))
    if fixed(_FIRST_L2)[0] >= learned_error:
        return learned
    return climb(fixed, _FIRST_L2, 1 / 3, most_fits=2 if large else 4)[1]


def _iterate(
    lesson: Lesson, validation: Interactions | None, params: CollaborativeParams, run: Run
) -> tuple[float, State, int]:
    """Returns the validation error, the model and its number of iterations."""
    fitter = Fitter(lesson, params, run.seed)
    chooses = params.iterations is None and validation is not None
    usual = 200 if len(lesson.data) < FEWEST_ROWS_TO_SPLIT else 15
    most = params.iterations or (_MOST_ITERATIONS if chooses else usual)
    if validation is not None:
        validation = validation.take(
            slice(None, None, len(validation) // _MOST_VALIDATION_CELLS + 1)
        )
    best, lowest, state = most, np.inf, None
    with ThreadPoolExecutor(run.threads_for(len(lesson.data) * 10)) as pool:
        for iteration in range(1, most + 1):
            fitter.step(pool)
            if validation is None:
                run.report(iteration / most)
                continue
            run.report(iteration / most, iteration, validation=(error := fitter.error(validation)))
            if not chooses:
                lowest = error
            elif error < lowest * (1 - 1e-3):
                best, lowest, state = iteration, error, fitter.state()
            elif iteration - best >= 3:
                break
    return lowest, state or fitter.state(), best
