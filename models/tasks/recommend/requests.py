"""The train request of the recommenders."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from models.errors import InputError, quote, quote_all
from models.tables.columns import ColumnProfile, Names, Profile
from models.tasks.params import Params, Situation, unless
from models.tasks.recommend.scale import FeedbackKind
from models.tasks.requests import DatasetId, TrainRequest

_RATING_WORDS = re.compile(r"(?i)rat(ing|e)|score|stars?|like|label|vote|grade|click")


class RecommendParams(Params):
    feedback: FeedbackKind | None = None
    """Default: inferred from the rating column."""
    scale: list[float] | None = Field(None, min_length=2, max_length=2)
    """The lowest and the highest rating. Default: those in the data."""
    relevant_from: float | None = None
    """The rating from which an item is a hit in the metrics. Default: the scale's top quarter."""
    mean_prior: float | None = Field(None, ge=0, le=1e6)
    """Pseudo-ratings that draw an item's mean toward the global one. Default: chosen."""
    k: int = Field(10, ge=1, le=100)
    """The length of the lists that are scored."""

    def unused(self, case: Situation) -> dict[str, str]:
        rated = (self.feedback or case.feedback) in (None, "ratings")
        return unless(rated, "without ratings", "scale")

    @model_validator(mode="after")
    def _scale_rises(self) -> Self:
        if self.scale and not -1e9 <= self.scale[0] < self.scale[1] <= 1e9:
            raise ValueError("scale is the lowest rating and then the highest, within ±1e9")
        return self


class RecommendRequest(TrainRequest):
    """Without `dataset` or `rows`, it trains on the model's stored feedback alone."""

    needs_table: ClassVar[bool] = False
    user: str = "user"
    """The column of user ids."""
    item: str = "item"
    """The column of item ids."""
    rating: str | None = None
    """The column of ratings, 0/1 labels or counts. Null: every row is one choice."""
    time: str | None = None
    """Orders repeated ratings, and makes the split one by time."""
    items: DatasetId | None = None
    """A dataset with a row of attributes per item. Default: the one that `live` has."""
    users: DatasetId | None = None
    """A dataset with a row of attributes per user, for `content`. Default: the one of `live`."""

    def dataset_ids(self) -> dict[str, str]:
        named = {"dataset": self.dataset, "items": self.items, "users": self.users}
        return {name: dataset for name, dataset in named.items() if dataset}

    def inherit(self, live: Mapping[str, Any]) -> None:
        # Without a table, these still name the ids in the attributes and in callers' rows.
        kept = {"items", "users"} if self.has_table else {"items", "users", "user", "item"}
        for name in (kept & live.keys()) - self.model_fields_set:
            setattr(self, name, live[name])

    def user_columns(self, profiles: Mapping[str, Profile]) -> dict[str, str]:
        with_users = {x: profiles[x] for x in self.dataset_ids() if x != "items" and x in profiles}
        return {name: self.id_column(profile, "user") for name, profile in with_users.items()}

    def resolve(self, profiles: Mapping[str, Profile], task: str | None) -> str:
        if not self.has_table:
            return self._resolve_without_table(profiles)
        profile = profiles["dataset"]
        if self.split.group is not None:
            raise InputError("invalid_split", "A recommender splits at random or by time.")
        self.user, self.item = profile.column(self.user).name, profile.column(self.item).name
        self.split.time = self.split.time or self.time
        self.resolve_split(profile)
        self.time = self.split.time
        if self.rating is not None:
            column = profile.column(self.rating)
            if column.type not in ("number", "boolean"):
                raise InputError(
                    "invalid_target",
                    f"Ratings are numbers, and {quote(column.name)} is a {column.type}.",
                )
            self.rating = column.name
        elif "rating" not in self.model_fields_set:
            self._refuse_overlooked_rating(profile)
        if self.rating is None and self.params.feedback in ("ratings", "binary"):
            raise InputError("invalid_request", f"{self.params.feedback} feedback needs `rating`.")
        if len({self.user, self.item, self.rating}) < 3:
            raise InputError("invalid_request", "`user`, `item` and `rating` name three columns.")
        for side in ("item", "user"):
            if table := profiles.get(f"{side}s"):
                self.id_column(table, side)
        return "recommendation"

    def _resolve_without_table(self, profiles: Mapping[str, Profile]) -> str:
        columns = self.model_dump(include={"time", "event", "basket", "quantity"})
        columns |= {"split.time": self.split.time, "split.group": self.split.group}
        if named := [field for field, column in columns.items() if column]:
            raise InputError(
                "invalid_request",
                f"`{named[0]}` names a column, and there is no `dataset`. Leave it out to train on "
                "the stored feedback.",
            )
        if self.rating is None and self.params.feedback in ("ratings", "binary"):
            raise InputError("invalid_request", "The stored feedback has no ratings.")
        for side in ("item", "user"):
            if table := profiles.get(f"{side}s"):
                self.id_column(table, side)
        return "recommendation"

    def situation(self, profiles: Mapping[str, Profile], task: str) -> Situation:
        feedback = self.params.feedback if self.rating else "implicit"
        return replace(super().situation(profiles, task), feedback=feedback)

    def _refuse_overlooked_rating(self, profile: Profile) -> None:
        others = [x for x in profile.columns if x.name not in (self.user, self.item, self.time)]
        if likely := [column.name for column in others if _is_rating_like(column)]:
            raise InputError(
                "rating_not_named",
                f"{quote_all(likely)} looks like ratings. Name the column in `rating`, or send "
                '"rating": null to count every row as a choice.',
            )

    def id_column(self, table: Profile, side: str) -> str:
        """In a table of attributes, the column named as in the feedback, as the side, or `id`."""
        names = Names([column.name for column in table.columns])
        name = getattr(self, side)
        return names.find(name) or names.find(side) or names.find("id") or names.require(name)


def _is_rating_like(column: ColumnProfile) -> bool:
    if column.type not in ("number", "boolean"):
        return False
    return bool(_RATING_WORDS.search(column.name)) or 2 <= column.distinct <= 21
