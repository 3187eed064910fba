"""Collaborative filtering: one model for the ratings, and another for the order of lists.

A list sorted by predicted rating is worse than the bestsellers, as people rate highly much
that they would never choose. So the order comes from a model of what they choose.
"""

from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict

from pydantic import Field

from models.arrays import State
from models.family import Family, ParamRange, RecommenderFamily
from models.tasks.params import Situation, unless
from models.tasks.recommend.engine import Engine, RecommenderDetails
from models.tasks.recommend.recommender import RECOMMENDATION
from models.tasks.recommend.requests import RecommendParams, RecommendRequest
from models.tasks.recommend.scale import Scale

if TYPE_CHECKING:
    from models.families.collaborative.ratings import RatingWeights


class CollaborativeParams(RecommendParams):
    factors: int = Field(15, ge=1, le=255)
    """The length of w(user) and x(item) in the rating model."""
    l2: float | None = Field(None, gt=0, le=1e6)
    """The penalty on them, for standardized ratings. Default: learned from the data, or fixed
    where that is better on validation."""
    iterations: int | None = Field(None, ge=1, le=10_000)
    """Default: chosen on validation, up to 40."""
    choice_features: int | None = Field(None, ge=0, le=256)
    """Summaries of who rated what, which give the factors a starting guess. Default: 48,
    or 0 where a fixed penalty is chosen."""
    ranker: Literal["ease", "factors"] | None = None
    """The model that orders lists. Default: EASE where it fits in `ranker_megabytes`."""
    ranker_l2: float | None = Field(None, gt=0, le=1e9)
    """Default: chosen on validation."""
    ranker_factors: int = Field(64, ge=1, le=512)
    ranker_megabytes: int = Field(128, ge=0, le=16_384)

    def unused(self, case: Situation) -> dict[str, str]:
        of_ratings = "factors", "l2", "iterations", "choice_features"
        rated = (self.feedback or case.feedback) != "implicit"
        return (
            super().unused(case)
            | unless(rated, "for implicit feedback, which only the ranker learns from", *of_ratings)
            | unless(self.ranker != "ease", 'unless `ranker` is "factors"', "ranker_factors")
        )


class CollaborativeWeights(TypedDict):
    #: None for implicit feedback.
    ratings: RatingWeights | None
    #: Its `kind` names the `Ranker` that reads the rest.
    ranker: State
    items: int


class CollaborativeDetails(RecommenderDetails):
    ranker_l2_tried: NotRequired[list[dict[str, float]]]


def load(scale: Scale, weights: CollaborativeWeights) -> Engine:
    from models.families.collaborative.engine import CollaborativeEngine  # It imports Numba.

    return CollaborativeEngine(scale, weights)


FAMILY: RecommenderFamily[CollaborativeParams, CollaborativeWeights] = Family(
    name="collaborative",
    summary="Recommendations from ratings, 0/1 labels or events",
    request=RecommendRequest.with_params(CollaborativeParams),
    tasks=(RECOMMENDATION,),
    load=load,
    details=CollaborativeDetails,
    param_ranges=(
        ParamRange("l2", (100, 30, 10, 3, 1, 0.3), "A higher penalty keeps the factors smaller."),
    ),
    libraries=("numba", "implicit", "scikit-learn"),
)
