"""Fit the rating model and the ranker on the same feedback."""

from dataclasses import replace

from models.families.collaborative import FAMILY, CollaborativeParams, CollaborativeWeights
from models.families.collaborative.fit_rankers import fit_ranker
from models.families.collaborative.fit_ratings import fit_ratings
from models.family import Fit
from models.run import Run
from models.tasks.recommend.scoring import HeldOutFeedback
from models.tasks.recommend.training import FeedbackExamples


@FAMILY.trainer
def fit(
    examples: FeedbackExamples,
    validation: HeldOutFeedback | None,
    params: CollaborativeParams,
    run: Run,
) -> Fit[CollaborativeParams, CollaborativeWeights]:
    ratings, chosen = None, dict[str, object]()
    if examples.source.scale.kind != "implicit":
        cells = None if validation is None else validation.data.rated()
        rated = replace(examples, data=examples.data.rated())
        first_half = run.within(0, 0.5, f"{run.stage} ratings")
        ratings, chosen = fit_ratings(rated, cells or None, params, first_half)
    second_half = run.within(0.5, 1, f"{run.stage} order")
    ranker, settled, tried = fit_ranker(examples, validation, params, second_half)
    return Fit(
        weights={"ratings": ratings, "ranker": ranker, "items": examples.data.shape[1]},
        params=params.model_copy(update=settled | chosen),
        choices={"ranker_l2_tried": tried} if tried else {},
    )
