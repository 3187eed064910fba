"""One page of a list: personal, popular or similar."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import numpy as np

from models.arrays import Array
from models.errors import InputError
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.events import UserEvents
from models.tasks.recommend.recommender import Recommender


class Cursor(NamedTuple):
    """Where a page ended. Later pages keep the order that the first `events` events gave."""

    events: int
    score: float = inf
    item: int = -1


@dataclass(slots=True)
class ListSpec:
    count: int
    filters: tuple[tuple[str, str], ...] = ()
    exclude: Sequence[str] = ()
    #: Score these alone, seen or not.
    candidates: Sequence[str] | None = None
    fields: Sequence[str] = ()
    by_rating: bool = False
    after: Cursor | None = None


class Listing(NamedTuple):
    source: str
    items: list[dict[str, Any]]
    next: Cursor | None


def recommend(
    recommender: Recommender, user: str | None, user_events: UserEvents, spec: ListSpec
) -> Listing:
    profile, dismissed = recommender.user_profile(user, user_events)
    allowed = _allowed(recommender, spec)
    if spec.candidates is None:
        allowed[profile.items] = False
    allowed[dismissed] = False
    after, ordering = spec.after or Cursor(len(user_events.events)), profile
    if after.events < len(user_events.events):
        earlier = user_events._replace(events=user_events.events[: after.events])
        ordering, _ = recommender.user_profile(user, earlier)

    if spec.by_rating:
        if recommender.scale.kind == "implicit":
            raise InputError("invalid_request", "This model has no ratings to order by.")
        everything = np.arange(len(allowed), dtype=np.int32)
        scores: Array | None = recommender.engine.ratings(ordering, everything).astype(np.float32)
        source = "personal" if len(ordering.items) else "popular"
    else:
        scores = recommender.engine.scores(ordering)
        source = "popular" if scores is None else "personal"
    scores = recommender.popularity if scores is None else recommender.filled(scores)
    spec.after = after
    return Listing(source, *_page(recommender, scores, allowed, spec, profile))


def similar(recommender: Recommender, item: int, spec: ListSpec) -> Listing:
    allowed = _allowed(recommender, spec)
    allowed[item] = False
    scores = recommender.filled(recommender.engine.similarities(item)).clip(-1, 1)
    nobody, _ = recommender.user_profile(None, UserEvents())
    return Listing("similar", *_page(recommender, scores, allowed, spec, nobody))


def history(
    recommender: Recommender, user: str, user_events: UserEvents, spec: ListSpec
) -> Listing:
    profile, _ = recommender.user_profile(user, user_events)
    scores = np.full(len(recommender.item_ids), -np.inf, np.float32)
    scores[profile.items] = profile.values
    entries, cursor = _page(recommender, scores, _allowed(recommender, spec), spec, profile)
    return Listing("history", [entry | {"rating": entry["score"]} for entry in entries], cursor)


def _allowed(recommender: Recommender, spec: ListSpec) -> Array:
    allowed = recommender.visible(spec.filters).copy()
    if spec.candidates is not None:
        chosen = np.zeros_like(allowed)
        chosen[recommender.numbers(spec.candidates)] = True
        allowed &= chosen
    allowed[recommender.numbers(spec.exclude)] = False
    return allowed


def _page(
    recommender: Recommender, scores: Array, allowed: Array, spec: ListSpec, profile: UserProfile
) -> tuple[list[dict[str, Any]], Cursor | None]:
    after = spec.after or Cursor(0)
    # One more than asked for tells whether there is a next page.
    found = recommender.best_items(scores, allowed, spec.count + 1, after.score, after.item)
    items = found[: spec.count]
    numbers, page_scores = items.tolist(), scores[items].tolist()
    ratings: list[float | None] = [None] * len(numbers)
    if recommender.scale.kind != "implicit":
        ratings = recommender.engine.ratings(profile, items).tolist()
    ids = recommender.item_ids
    entries: list[dict[str, Any]] = [
        {"item": ids[number], "score": score, "rating": rating}
        for number, score, rating in zip(numbers, page_scores, ratings, strict=True)
    ]
    if spec.fields:
        for entry, number in zip(entries, numbers, strict=True):
            entry["attributes"] = recommender.attributes.record(number, spec.fields)
    more = len(found) > len(items)
    return entries, Cursor(after.events, page_scores[-1], numbers[-1]) if more else None
