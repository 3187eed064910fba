"""Content-based recommendation: v(user)·v(item), each from a network over attributes."""

from collections.abc import Mapping
from typing import Annotated, NotRequired

from pydantic import Field

from models.errors import InputError
from models.families.content.engine import ContentEngine, ContentWeights
from models.family import TENSORFLOW_GROUP, Family, ParamRange, RecommenderFamily
from models.tables.columns import Profile
from models.tasks.recommend.engine import RecommenderDetails
from models.tasks.recommend.recommender import RECOMMENDATION
from models.tasks.recommend.requests import RecommendParams, RecommendRequest


class ContentParams(RecommendParams):
    layers: list[Annotated[int, Field(ge=1, le=2_048)]] = Field([128], min_length=1, max_length=6)
    """The widths of each tower's hidden layers."""
    dimensions: int = Field(32, ge=1, le=512)
    """The length of v(user) and v(item)."""
    epochs: int | None = Field(None, ge=1, le=10_000)
    """Default: chosen on validation, up to 30."""
    learning_rate: float = Field(0.003, gt=0, le=1)
    popularity_weight: float | None = Field(None, ge=0, le=10)
    """How much of an item's log popularity is added to its score. Default: chosen."""
    item_features: list[str] | None = None
    """The item attributes to learn from. Default: all but ids."""
    user_features: list[str] | None = None
    max_categories: int = Field(500, ge=1, le=10_000)
    max_terms: int = Field(500, ge=1, le=20_000)


class ContentRequest(RecommendRequest):
    params: ContentParams = ContentParams()

    def resolve(self, profiles: Mapping[str, Profile], task: str | None) -> str:
        if self.items is None:
            raise InputError(
                "invalid_request",
                "`content` needs `items`, a dataset of item attributes. Without one, train "
                "`collaborative`.",
            )
        return super().resolve(profiles, task)


class ContentDetails(RecommenderDetails):
    item_features: list[str]
    user_features: NotRequired[list[str]]


FAMILY: RecommenderFamily[ContentParams, ContentWeights] = Family(
    name="content",
    summary="Recommendations from the attributes of items and users",
    request=ContentRequest,
    tasks=(RECOMMENDATION,),
    load=ContentEngine,
    details=ContentDetails,
    param_ranges=(
        ParamRange("epochs", (1, 3, 10, 30), "Each further epoch fits the training rows closer."),
    ),
    is_quick=False,
    libraries=("tensorflow", "keras"),
    group=TENSORFLOW_GROUP,
)
