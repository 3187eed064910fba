"""The train request of the recommenders."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, StringConstraints, model_validator

from models.errors import InputError, quote, quote_all
from models.features.params import TextParams
from models.tables.columns import ColumnProfile, Names, Profile
from models.tasks.params import Situation, unless
from models.tasks.recommend.event_types import known_weight
from models.tasks.recommend.scale import FeedbackKind
from models.tasks.requests import DatasetId, TrainRequest

_RATING_WORDS = re.compile(r"(?i)rat(ing|e)|score|stars?|like|label|vote|grade|click")
QUANTITY_WORDS = re.compile(r"(?i)quantity|qty|units")
_EVENT_NAMES = ("event", "event_type", "event_name")
_EventType = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, max_length=100)]
_Weight = Annotated[float, Field(ge=-1e6, le=1e6)]


class RecommendParams(TextParams):
    feedback: FeedbackKind | None = None
    """Default: inferred from the rating column."""
    scale: list[float] | None = Field(None, min_length=2, max_length=2)
    """The lowest and the highest rating. Default: those in the data."""
    relevant_from: float | None = None
    """The rating from which an item is a hit in the metrics. Default: the scale's top quarter."""
    mean_prior: float | None = Field(None, ge=0, le=1e6)
    """Pseudo-ratings that draw an item's mean toward the global one. Default: chosen."""
    blend: dict[str, Annotated[float, Field(ge=-10, le=10)]] | None = Field(None, max_length=50)
    """The weight of each signal in a personal list. Default: learned on validation."""
    trend_days: float | None = Field(None, gt=0, le=1e6)
    """With times: a choice counts half after so many days in the list for an unknown user.
    Default: chosen."""
    k: int = Field(10, ge=1, le=100)
    """The length of the lists that are scored."""

    def unused(self, case: Situation) -> dict[str, str]:
        rated = (self.feedback or case.feedback) in (None, "ratings")
        return super().unused(case) | unless(rated, "without ratings", "scale")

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
    """The column of times. Lists then know what is recent, and the split is one by time."""
    event: str | None = None
    """The column of event types, such as view and purchase. Default: one named `event`."""
    events: dict[_EventType, _Weight] | None = Field(None, max_length=200)
    """The weight of each type. One below 0 is a return. Default: by the usual names."""
    quantity: str | None = None
    """The column of units bought. A number below 0 is a return."""
    basket: str | None = None
    """The column that tells which rows were bought together."""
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
        kept |= {"events"}
        for name in (kept & live.keys()) - self.model_fields_set:
            setattr(self, name, live[name])

    def user_columns(self, profiles: Mapping[str, Profile]) -> dict[str, str]:
        with_users = {x: profiles[x] for x in self.dataset_ids() if x != "items" and x in profiles}
        return {name: self.id_column(profile, "user") for name, profile in with_users.items()}

    def resolve(self, profiles: Mapping[str, Profile], task: str | None) -> str:
        if self.has_table:
            self._resolve_columns(profiles["dataset"])
        else:
            self._check_without_table()
        for side in ("item", "user"):
            if table := profiles.get(f"{side}s"):
                self.id_column(table, side)
        return "recommendation"

    def _resolve_columns(self, profile: Profile) -> None:
        if self.split.group is not None:
            raise InputError("invalid_split", "A recommender splits at random or by time.")
        self.user, self.item = profile.column(self.user).name, profile.column(self.item).name
        self.split.time = self.split.time or self.time
        self.resolve_split(profile)
        self.time = self.split.time
        self._resolve_events(profile)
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
        named = [self.user, self.item, self.rating, self.event, self.quantity]
        if len(distinct := set(filter(None, named))) < len(named) - named.count(None):
            twice = next(x for x in distinct if named.count(x) > 1)
            raise InputError(
                "invalid_request",
                f"{quote(twice)} is named twice. `user`, `item`, `rating`, `event` and `quantity` "
                "each name a column of their own.",
            )

    def _resolve_events(self, profile: Profile) -> None:
        if "event" not in self.model_fields_set:
            self.event = usual_event_column(profile)
        if self.model_fields_set.isdisjoint({"rating", "quantity"}):
            numbers = (x.name for x in profile.columns if x.type == "number")
            self.quantity = next(filter(QUANTITY_WORDS.fullmatch, numbers), None)
        for field in ("event", "quantity", "basket"):
            if (name := getattr(self, field)) is not None:
                setattr(self, field, profile.column(name).name)
        if self.quantity and (column := profile.column(self.quantity)).type != "number":
            detail = f"Quantities are numbers, and {quote(column.name)} is a {column.type}."
            raise InputError("invalid_request", detail)

    @model_validator(mode="after")
    def _has_a_weight(self) -> Self:
        if self.events and max(self.events.values()) <= 0:
            raise ValueError("events needs a type with a weight above 0")
        return self

    def _check_without_table(self) -> None:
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

    def situation(self, profiles: Mapping[str, Profile], task: str) -> Situation:
        feedback = self.params.feedback if self.rating else "implicit"
        return replace(super().situation(profiles, task), feedback=feedback)

    def _refuse_overlooked_rating(self, profile: Profile) -> None:
        named = self.user, self.item, self.time, self.event, self.quantity, self.basket
        others = [x for x in profile.columns if x.name not in named]
        # A log of events or purchases has other small numbers, such as prices.
        by_name = bool(self.event or self.quantity)
        if likely := [column.name for column in others if _is_rating_like(column, by_name)]:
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


def usual_event_column(profile: Profile) -> str | None:
    """One that is named as such, and that has a type such as view among its commonest values."""
    names = Names([x.name for x in profile.columns])
    for name in filter(None, map(names.find, _EVENT_NAMES)):
        column = profile.column(name)
        if column.distinct <= 50 and any(known_weight(str(x.value).lower()) for x in column.top):
            return name
    return None


def _is_rating_like(column: ColumnProfile, by_name: bool) -> bool:
    if column.type not in ("number", "boolean"):
        return False
    return bool(_RATING_WORDS.search(column.name)) or (not by_name and 2 <= column.distinct <= 21)
