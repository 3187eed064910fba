"""Fit the rating model and the ranker on the same feedback."""

from dataclasses import replace
from typing import Any

import numpy as np

from models.families.collaborative import FAMILY, CollaborativeParams, CollaborativeWeights
from models.families.collaborative.fit_rankers import fit_ranker
from models.families.collaborative.fit_ratings import fit_ratings
from models.families.collaborative.ratings import RatingWeights
from models.family import Fit
from models.run import Run
from models.tasks.recommend.scoring import HeldOutFeedback, item_means
from models.tasks.recommend.training import FeedbackExamples

_FEWEST_TO_DIVIDE = 200


@FAMILY.trainer
def fit(
    examples: FeedbackExamples,
    validation: HeldOutFeedback | None,
    params: CollaborativeParams,
    run: Run,
) -> Fit[CollaborativeParams, CollaborativeWeights]:
    ratings, chosen = None, dict[str, object]()
    if examples.source.scale.kind != "implicit":
        first_half = run.within(0, 0.5, f"{run.stage} ratings")
        ratings, chosen = _fit_ratings(examples, validation, params, first_half)
    second_half = run.within(0.5, 1, f"{run.stage} order")
    ranker, settled, tried = fit_ranker(examples, validation, params, second_half)
    return Fit(
        weights={"ratings": ratings, "ranker": ranker, "items": examples.data.shape[1]},
        params=params.model_copy(update=settled | chosen),
        choices={"ranker_l2_tried": tried} if tried else {},
    )


def _fit_ratings(
    examples: FeedbackExamples,
    validation: HeldOutFeedback | None,
    params: CollaborativeParams,
    run: Run,
) -> tuple[RatingWeights, dict[str, Any]]:
    rated = replace(examples, data=examples.data.rated())
    if validation is None or not len(cells := validation.data.rated()):
        return fit_ratings(rated, None, params, run)
    if not examples.source.clock["is_ordered"] or len(rated.data) < _FEWEST_TO_DIVIDE:
        return fit_ratings(rated, cells, params, run)
    # Later ratings are mostly by new users, of whom no setting knows more than another.
    is_held = np.random.default_rng(run.seed).random(len(rated.data)) < 0.2
    rest = rated.data.take(~is_held)
    inner = replace(rated, data=rest, means=item_means(rest, params.mean_prior or 0))
    _, chosen = fit_ratings(inner, rated.data.take(is_held), params, run.within(0, 0.8))
    return fit_ratings(rated, None, params.model_copy(update=chosen), run.within(0.8, 1))
