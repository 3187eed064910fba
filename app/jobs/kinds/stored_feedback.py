"""The checks of a training that rests on a recommender's stored feedback."""

from typing import Any

import sqlalchemy as sa

from app.db.database import count
from app.db.schema import feedback
from app.errors import Invalid
from models.tables.columns import Profile
from models.tasks.recommend.requests import RecommendRequest
from models.tasks.recommend.scale import Scale


def _choices(model_id: str | None) -> sa.Select[Any]:
    return sa.select(feedback.c.number).filter_by(model_id=model_id, kind="rating")


def _has_ratings(connection: sa.Connection, model_id: str | None) -> bool:
    rated = _choices(model_id).where(feedback.c.value.is_not(None))
    return connection.scalar(rated.limit(1)) is not None


def train_on_feedback(
    connection: sa.Connection,
    model_id: str | None,
    live: sa.Row[Any] | None,
    request: RecommendRequest,
) -> Profile:
    """Settles what the stored values are. Returns what stands for the dataset's profile."""
    if not (rows := count(connection, _choices(model_id))):
        raise Invalid(
            "no_feedback",
            "The request has no `dataset` or `rows`, and the model has no stored feedback to train "
            "on. Give a table, or make the model with PUT /v1/models/{model} and send it feedback.",
        )
    params, settled = request.params, dict[str, Any]()
    if _has_ratings(connection, model_id):
        if "rating" not in request.model_fields_set:
            request.rating = (live and live.request["rating"]) or "rating"
        if request.rating is None:
            settled = {"feedback": "implicit"}
        # A scale that was inferred from the first feedback is inferred again from more.
        elif live and (live.request["dataset"] or live.request["params"]["feedback"]):
            scale = Scale(**live.report["feedback"])
            settled = {"feedback": scale.kind}
            settled |= {"scale": [scale.low, scale.high]} if scale.kind == "ratings" else {}
    if not (params.feedback or params.scale):
        request.params = params.model_copy(update=settled)
    return Profile(rows=rows, columns=[])


def refuse_overlooked_ratings(
    connection: sa.Connection, model_id: str, request: RecommendRequest
) -> None:
    """For a first version. Beside a table without ratings, a 1 of 5 would count as a choice."""
    is_open = "rating" not in request.model_fields_set and not request.params.feedback
    if is_open and _has_ratings(connection, model_id):
        raise Invalid(
            "rating_not_named",
            "The model's stored feedback has ratings, and the request names no column of them. "
            'Name one in `rating`, train without a table, or send "rating": null if they are '
            "counts.",
        )
