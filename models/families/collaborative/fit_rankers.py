"""Fit the ranker, EASE or implicit ALS, and choose its penalty by a line search."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from scipy.linalg import inv
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from models.arrays import Array, State
from models.errors import InputError
from models.families.collaborative import CollaborativeParams
from models.families.collaborative.fit_ratings import LARGE_CELLS
from models.families.collaborative.rankers import CONFIDENCE, load_ranker
from models.families.selection import line_search
from models.run import Run
from models.tasks.params import Situation, refuse_unused
from models.tasks.recommend.candidates import SMALL_CATALOG
from models.tasks.recommend.scoring import HeldOutFeedback
from models.tasks.recommend.training import FeedbackExamples
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT

#: Every list reads the whole user-by-user matrix and all feedback, which must stay quick.
_MOST_USERS_FOR_WOODBURY = 3_000
_MOST_CELLS_FOR_WOODBURY = 2_000_000
#: A larger EASE takes long to fit, so few penalties are tried. Its lists change little with them.
_QUICK_MEGABYTES = 16
#: The most chosen. The others have too few events for factors, and are reached as neighbours.
_MOST_ITEMS_WITH_FACTORS = 100_000


def fit_ranker(
    examples: FeedbackExamples,
    validation: HeldOutFeedback | None,
    params: CollaborativeParams,
    run: Run,
) -> tuple[State, dict[str, Any], list[dict[str, float]]]:
    """Returns the ranker, the params that it settled, and the penalties that were tried."""
    data = examples.data
    likes = data.matrix(data.likes).copy()
    likes.eliminate_zeros()
    shares = np.bincount(likes.indices, minlength=data.shape[1]) / data.shape[0]
    shared = {"shares": shares.astype(np.float32)}

    users, items = data.shape
    # Judged on all the feedback, so that the refit takes the same form.
    few_cells = len(examples.source.log) <= _MOST_CELLS_FOR_WOODBURY
    by_users = users < items and users <= _MOST_USERS_FOR_WOODBURY and few_cells
    megabytes = 4 * (users if by_users else items) ** 2 / 2**20
    kind = params.ranker or ("ease" if megabytes <= params.ranker_megabytes else "factors")
    case = Situation("recommendation", feedback=examples.source.scale.kind)
    refuse_unused([params.model_copy(update={"ranker": kind})], case)
    fit: Callable[[float], State]
    most_fits = 3 if likes.nnz > LARGE_CELLS else 8
    if kind == "factors":
        fit = partial(_factors, likes[:, :_MOST_ITEMS_WITH_FACTORS], params.ranker_factors, run)
        # A penalty that is large for the data shrinks every factor to nothing.
        first, step = min(30.0, 1 + round(likes.nnz**0.5 / 8)), 2.0
        if items > SMALL_CATALOG:
            step, most_fits = 4.0, 3
    elif megabytes > params.ranker_megabytes:
        raise InputError(
            "model_too_large",
            f"EASE needs {megabytes:,.0f} MB here. Raise `ranker_megabytes`, or drop `ranker`.",
        )
    else:
        fit, first, step = _ease(likes, by_users, run), 100.0, 2.0
        if megabytes > _QUICK_MEGABYTES:
            first, step, most_fits = 300.0, 3.0, 3

    if params.ranker_l2 is not None or validation is None:
        l2 = params.ranker_l2 or (1.0 if len(data) < FEWEST_ROWS_TO_SPLIT else first)
        return fit(l2) | shared, {"ranker": kind, "ranker_l2": l2}, []

    steps = count(1)

    def judged(l2: float) -> tuple[float, State]:
        ranker = load_ranker(state := fit(l2) | shared)
        quality = validation.ranking_quality(ranker.scores)
        run.report((number := next(steps)) / most_fits, number, validation_ndcg=quality)
        return -quality, state

    l2, state, losses = line_search(judged, first, step, most_fits)
    curve = [{"ranker_l2": x, "validation_ndcg_at_50": -loss} for x, loss in losses.items()]
    return state, {"ranker": kind, "ranker_l2": l2}, curve


def _ease(likes: Any, by_users: bool, run: Run) -> Callable[[float], State]:
    by_item = likes.T.tocsr()
    state = {
        "by_user": [likes.indptr, likes.indices, likes.data],
        "by_item": [by_item.indptr, by_item.indices, by_item.data],
        "squares": np.asarray((by_item * by_item).sum(axis=1), np.float32),
    }
    gram = (likes @ by_item if by_users else by_item @ likes).toarray()
    largest_eigenvalue = gram.sum(axis=1).max()  # At most.

    def fit(l2: float) -> State:
        # Single precision takes half the time, and keeps three digits up to this condition.
        penalized = gram.astype(np.float32 if largest_eigenvalue < 1e4 * l2 else float)
        np.fill_diagonal(penalized, gram.diagonal() + l2)
        with threadpool_limits(run.threads_for(gram.size // 4), "blas"):
            inverse: Array = inv(penalized, overwrite_a=True, check_finite=False, assume_a="pos")
        inverse = np.ascontiguousarray(inverse, np.float32)
        if by_users:
            blocks = (by_item[i : i + 4096] for i in range(0, by_item.shape[0], 4096))
            leverage = np.concatenate([(x * (x @ inverse)).sum(axis=1) for x in blocks])
            leverage = leverage.clip(max=1 - 1e-6).astype(np.float32)
            return state | {
                "kind": "ease_by_users",
                "inverse": inverse,
                "leverage": leverage,
                "l2": l2,
            }
        weights = inverse / -inverse.diagonal()
        np.fill_diagonal(weights, 0)
        return state | {"kind": "ease_by_items", "weights": weights}

    return fit


def _factors(likes: Any, factors: int, run: Run, l2: float) -> State:
    # It needs the system's OpenMP library, whose absence must not stop any other fit.
    from implicit.cpu.als import AlternatingLeastSquares

    confidence = csr_matrix(likes, copy=True)
    confidence.data = 1 + CONFIDENCE * confidence.data
    # implicit runs its own threads, and BLAS threads inside them only get in the way.
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            factors,
            l2,
            iterations=5 if likes.nnz > LARGE_CELLS else 10,
            num_threads=run.threads_for(likes.nnz),
            random_state=run.seed,
        )
        model.fit(confidence, show_progress=False)
    # With a large catalog, solving for a user's vector would be a fifth of each list's time.
    users = {"users": model.user_factors} if likes.shape[1] > SMALL_CATALOG else {}
    return {"kind": "factors", "factors": model.item_factors, "l2": l2, **users}
