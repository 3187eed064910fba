"""Serve a recommender version, seen through the model's present catalog and feedback."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

import numpy as np

from models.arrays import Array, State
from models.errors import quote
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.tables.columns import Input
from models.tasks.base import Answer, PredictOptions, Task
from models.tasks.recommend.attributes import AttributeTable
from models.tasks.recommend.engine import Engine, UserProfile
from models.tasks.recommend.events import Attributes, LiveChoices, NetFeedback, UserEvents
from models.tasks.recommend.gone import Membership
from models.tasks.recommend.scale import Scale
from models.tasks.recommend.visibility import Visibility

if TYPE_CHECKING:
    from models.family import Family

_NO_ITEMS = np.zeros(0, np.int32)


class RatingAnswer(Answer):
    predictions: list[float]


class RecommenderState(TypedDict):
    scale: State
    #: The training columns of the user, the item and the rating.
    columns: dict[str, Any]
    users: list[str]
    items: list[str]
    #: Each user's uploaded rows as CSR arrays, and whether the fit `learned` exactly those.
    history: dict[str, Array]
    user_attributes: State
    item_attributes: State
    #: Where it was trained with a table of items. New in format 2.
    catalog: NotRequired[Membership]
    popularity: Array
    #: The erasures after which these users have returned. It has only their later rows.
    after_erasures: NotRequired[list[str]]
    #: The model's counter, as far as the fit had its feedback. New in format 2.
    feedback_number: NotRequired[int]


def id_inputs(columns: Mapping[str, Any]) -> list[Input]:
    return [Input(name=x, type="category", aliases=[columns[x]]) for x in ("user", "item")]


class Recommender:
    def __init__(self, family: Family, state: RecommenderState, weights: Any) -> None:
        from models.kernels import lists  # Numba is imported on first need.

        lists.warm_up()
        self.best_items = lists.best_items
        self.state = state
        self.scale = Scale(**state["scale"])
        self.columns = state["columns"]
        self.inputs = Inputs(id_inputs(self.columns))
        self.item_ids = state["items"]
        self.items = {name: number for number, name in enumerate(self.item_ids)}
        self.users = {name: number for number, name in enumerate(state["users"])}
        self._after_erasures = {None, *state.get("after_erasures", ())}
        self.attributes = AttributeTable.load(state["item_attributes"])
        self._user_attributes = AttributeTable.load(state["user_attributes"])
        self.popularity = state["popularity"]
        #: Later events count as `LiveChoices`. None for a version whose trends cannot follow them.
        self.feedback_number = state.get("feedback_number")
        self.engine: Engine = family.load(self.scale, weights)
        self._visibility = Visibility.of(self.attributes, state.get("catalog"))

    def with_catalog(self, patches: Mapping[str, Attributes]) -> Recommender:
        """This version with the catalog's changes and new items. The weights are shared."""
        if not patches:
            return self
        patched = copy(self)
        if new := [name for name in patches if name not in self.items]:
            patched.item_ids = self.item_ids + new
            patched.items = self.items | {x: i for i, x in enumerate(new, len(self.item_ids))}
            patched.popularity = np.pad(self.popularity, (0, len(new)))
        size = len(patched.item_ids)
        changes = {patched.items[name]: attributes for name, attributes in patches.items()}
        patched.attributes = self.attributes.updated(changes, size)
        patched._visibility = self._visibility.updated(patched.attributes, changes)
        records = {number: patched.attributes.record(number) for number in changes}
        patched.engine = self.engine.with_items(records, size)
        return patched

    def with_live(self, choices: LiveChoices) -> Recommender:
        """With these in its trends, in place of any that it had. The weights are shared."""
        patched = copy(self)
        added = np.bincount(choices.items, choices.weights, len(self.item_ids))
        known = np.pad(self.state["popularity"], (0, len(added) - len(self.state["popularity"])))
        patched.popularity = (known + added / max(len(self.users), 1)).astype(np.float32)
        return patched

    def visible(self, filters: tuple[tuple[str, str], ...] = ()) -> Array:
        """For each item, whether it is neither hidden nor gone, and passes the filters.

        Not to be changed.
        """
        return self._visibility.mask(filters)

    def numbers(self, ids: Sequence[str] | set[str]) -> Array:
        """Of the items that are known."""
        known = [self.items[x] for x in ids if x in self.items]
        return np.array(known, np.int32) if known else _NO_ITEMS

    def user_profile(self, user: str | None, user_events: UserEvents) -> tuple[UserProfile, Array]:
        """The user's profile, and the items that they dismissed."""
        is_erased = user_events.erasure not in self._after_erasures
        number = -1 if user is None or is_erased else self.users.get(user, -1)
        history = self.state["history"]
        start, end = history["starts"][number : number + 2].tolist() if number >= 0 else (0, 0)
        items, values = history["items"][start:end], history["values"][start:end]
        attributes = self._user_attributes.record(number) if number >= 0 else {}
        if not history["learned"][number]:
            number = -1
        dismissed = _NO_ITEMS
        if user_events.events:
            add_up = self.scale.kind == "implicit"
            net = NetFeedback.of(user_events.events, add_up)
            merged = dict(zip(items.tolist(), values.tolist(), strict=True))
            for name, value in net.values.items():
                if (item := self.items.get(name)) is not None:
                    amount = np.nan if value is None else value
                    merged[item] = merged.get(item, 0) + amount if add_up else amount
                    number = -1
            items = np.array(list(merged), np.int32)
            # Feedback given under another version's scale may lie outside this one's.
            values = np.array(list(merged.values()), np.float32)
            values = values if add_up else values.clip(self.scale.low, self.scale.high)
            names = self._user_attributes.names
            attributes |= {names.find(x) or x: value for x, value in net.attributes.items()}
            dismissed = self.numbers(net.dismissed)
        likes = self.scale.likes(values)
        return UserProfile(number, items, values, likes, attributes, items), dismissed

    def filled(self, scores: Array) -> Array:
        """Scores for the whole catalog: an item that the engine does not know comes last."""
        if len(scores) == len(self.item_ids):
            return scores
        absent = len(self.item_ids) - len(scores)
        return np.pad(scores, (0, absent), constant_values=min(scores.min(), 0))

    def predict(self, rows: Rows, options: PredictOptions) -> dict[str, Any]:
        options.refuse_threshold()
        options.refuse_explain()
        users, ids = rows.objects
        items = np.array([self.items.get(name, -1) for name in ids], np.int32)
        rows_of: dict[str | None, list[int]] = {}
        for row, user in enumerate(users):
            rows_of.setdefault(user, []).append(row)
        events_by_user = options.events_by_user([user for user in rows_of if user is not None])
        predictions = np.empty(len(rows))
        for user, at in rows_of.items():
            profile, _ = self.user_profile(user, events_by_user.get(user or "", UserEvents()))
            predictions[at] = self.engine.ratings(profile, items[at])
        if (items < 0).any():
            unknown = ids[int(np.argmax(items < 0))]
            rows.warnings.append(
                f"Unknown items, such as {quote(unknown)}, are rated as average ones."
            )
        return {"predictions": predictions}


RECOMMENDATION = Task("recommendation", RatingAnswer, Recommender, "models.tasks.recommend")
