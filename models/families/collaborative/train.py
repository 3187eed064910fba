"""Fit the rating model and the ranker on the same feedback."""

from models.families.collaborative import CollaborativeParams
from models.families.collaborative.fit_rankers import fit_ranker
from models.families.collaborative.fit_ratings import fit_ratings
from models.run import Run
from models.tasks.base import Fit
from models.tasks.recommend.scoring import HeldOut
from models.tasks.recommend.training import Lesson


def fit(lesson: Lesson, validation: HeldOut | None, params: CollaborativeParams, run: Run) -> Fit:
    ratings, chosen = None, dict[str, object]()
    if lesson.material.scale.kind != "implicit":
        cells = None if validation is None else validation.data
        ratings, chosen = fit_ratings(
            lesson, cells, params, run.within(0, 0.5, f"{run.stage} ratings")
        )
    ranker, settled, tried = fit_ranker(
        lesson, validation, params, run.within(0.5, 1, f"{run.stage} order")
    )
    return Fit(
        weights={"ratings": ratings, "ranker": ranker, "items": lesson.data.shape[1]},
        params=params.model_copy(update=settled | chosen),
        choices={"ranker_l2_tried": tried} if tried else {},
    )
