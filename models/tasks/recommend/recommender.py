"""Serve a recommender version, seen through the model's present catalog and feedback."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

import numpy as np

from models.arrays import Array, State
from models.errors import quote
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.kernels.lazy import kernels
from models.tables.columns import Input
from models.tasks.base import Answer, PredictOptions, Task
from models.tasks.recommend.attribute_index import AttributeIndex
from models.tasks.recommend.attributes import AttributeTable
from models.tasks.recommend.blend import BY_ATTRIBUTES, OWN_PREFIX, Blend
from models.tasks.recommend.candidates import SMALL_CATALOG
from models.tasks.recommend.clock import NO_CLOCK, Clock
from models.tasks.recommend.delisted import Membership
from models.tasks.recommend.engine import Engine, UserProfile
from models.tasks.recommend.events import Attributes, LiveChoices, NetFeedback, UserEvents
from models.tasks.recommend.history import NO_EVENTS, stored_events, with_feedback
from models.tasks.recommend.numbering import extended
from models.tasks.recommend.popularity import PastChoices, Popularity
from models.tasks.recommend.profiles import profile_of
from models.tasks.recommend.scale import Scale
from models.tasks.recommend.scores import NO_ITEMS, SharedScores
from models.tasks.recommend.signals import Signals, SignalState
from models.tasks.recommend.text_embeddings import MEANING, TextEmbeddings, TextEmbeddingState
from models.tasks.recommend.visibility import Visibility

if TYPE_CHECKING:
    from models.family import Family


_NO_SIGNALS = SignalState(of_items={}, together=[])


class RatingAnswer(Answer):
    predictions: list[float]


class RecommenderState(TypedDict):
    scale: State
    #: The training columns, by the request's fields.
    columns: dict[str, Any]
    users: list[str]
    items: list[str]
    #: Each user's uploaded `Events` from `starts`, and whether the fit `learned` exactly those.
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
    #: New in format 2 as well. Without them, lists are the engine's own.
    clock: NotRequired[Clock]
    blend: NotRequired[dict[str, float]]
    signals: NotRequired[SignalState]
    past_choices: NotRequired[PastChoices]
    #: Each item's share of the recent choices, where the events have times.
    trend: NotRequired[Array]
    #: Where it was trained with a pretrained encoder.
    meanings: NotRequired[TextEmbeddingState]


def id_inputs(columns: Mapping[str, Any]) -> list[Input]:
    return [Input(name=x, type="category", aliases=[columns[x]]) for x in ("user", "item")]


class Recommender:
    def __init__(self, family: Family, state: RecommenderState, weights: Any) -> None:
        kernels.lists.warm_up()
        kernels.events.warm_up()
        self.state = state
        self.scale = Scale(**state["scale"])
        self.columns = state["columns"]
        self.inputs = Inputs(id_inputs(self.columns))
        self.item_ids: Sequence[str] = state["items"]
        self.items: Mapping[str, int] = {name: i for i, name in enumerate(self.item_ids)}
        self.users = {name: number for number, name in enumerate(state["users"])}
        self._after_erasures = {None, *state.get("after_erasures", ())}
        self.attributes = AttributeTable.load(state["item_attributes"])
        self._user_attributes = AttributeTable.load(state["user_attributes"])
        self.clock = state.get("clock", NO_CLOCK)
        self._uploaded = stored_events(state["history"], self.scale)
        #: Later events count as `LiveChoices`. None for a version whose trends cannot follow them.
        self.feedback_number = state.get("feedback_number")
        self.engine: Engine = family.load(self.scale, weights)
        self._visibility = Visibility.of(self.attributes, state.get("catalog"))
        self.meanings = TextEmbeddings(state["meanings"]) if "meanings" in state else None
        self.index = AttributeIndex(self.attributes)
        self.zeros = SharedScores(np.zeros(len(self.item_ids)))
        self._fit_catalog()

    def _fit_catalog(self) -> None:
        """Work out what depends on the catalog's size and attributes."""
        state, size = self.state, len(self.item_ids)
        known = state["popularity"], len(self.users), state.get("trend"), state.get("past_choices")
        self.popularity, weights = Popularity(*known, size), state.get("blend", {})
        signals = Signals(state.get("signals", _NO_SIGNALS), self.engine, self.index, size)
        self.blend = Blend(signals, weights) if weights else None
        self.by_attributes = None if self.index.is_empty else Blend(signals, BY_ATTRIBUTES)
        is_alone = [x for x in weights if not x.startswith(OWN_PREFIX)] == ["ranker"]
        #: Without live trends the blend would give the engine's order, and only take longer.
        self.can_skip_blend = is_alone and self.scale.kind != "implicit" and size <= SMALL_CATALOG

    def with_catalog(self, patches: Mapping[str, Attributes]) -> Recommender:
        """This version with the catalog's changes and new items. The weights are shared."""
        if not patches:
            return self
        patched = copy(self)
        if new := [name for name in patches if name not in self.items]:
            patched.item_ids, patched.items = extended(self.item_ids, self.items, new)
            patched.zeros = SharedScores(np.zeros(len(patched.item_ids)))
        size = len(patched.item_ids)
        changes = {patched.items[name]: attributes for name, attributes in patches.items()}
        patched.attributes = self.attributes.updated(changes, size)
        patched._visibility = self._visibility.updated(patched.attributes, changes)
        records = {number: patched.attributes.record(number) for number in changes}
        if self.meanings:
            patched.meanings = self.meanings.updated(self.attributes, records, size)
            for number, record in records.items():
                record[MEANING] = patched.meanings.vectors[number]
        patched.engine = self.engine.with_items(records, size)
        patched.index = self.index.updated(patched.attributes, changes)
        if new or patched.index is not self.index or patched.engine is not self.engine:
            patched._fit_catalog()
            patched.popularity = patched.popularity.with_live(self.popularity.live)
        return patched

    def with_live(self, choices: LiveChoices) -> Recommender:
        """With these in its trends, in place of any that it had. The weights are shared."""
        patched = copy(self)
        patched.popularity = self.popularity.with_live(choices)
        return patched

    def visible(self, filters: tuple[tuple[str, str], ...] = ()) -> Array:
        """For each item, whether it is neither hidden nor gone, and passes the filters.

        Not to be changed.
        """
        return self._visibility.mask(filters)

    def numbers(self, ids: Sequence[str] | set[str]) -> Array:
        """Of the items that are known."""
        known = [self.items[x] for x in ids if x in self.items]
        return np.array(known, np.int32) if known else NO_ITEMS

    def user_profile(self, user: str | None, user_events: UserEvents) -> tuple[UserProfile, Array]:
        """The user's profile, and the items that they dismissed."""
        is_erased = user_events.erasure not in self._after_erasures
        number = -1 if user is None or is_erased else self.users.get(user, -1)
        history, events, attributes, dismissed = self.state["history"], NO_EVENTS, {}, NO_ITEMS
        if number >= 0:
            events = self._uploaded.take(slice(*history["starts"][number : number + 2].tolist()))
            attributes = self._user_attributes.record(number)
            number = number if history["learned"][number] else -1
        if user_events.events:
            net, uploaded = NetFeedback.of(user_events.events), events
            events = with_feedback(uploaded, net, self.items, self.scale, self.clock)
            number = number if events is uploaded else -1
            names = self._user_attributes.names
            attributes |= {names.find(x) or x: value for x, value in net.attributes.items()}
            dismissed = self.numbers(net.dismissed)
        return profile_of(events, self.scale, self.clock, attributes, number), dismissed

    def predict(self, rows: Rows, options: PredictOptions) -> dict[str, Any]:
        options.refuse_threshold()
        options.refuse_explain()
        options.refuse_interval()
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
