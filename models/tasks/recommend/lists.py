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
class ListQuery:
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
    recommender: Recommender, user: str | None, user_events: UserEvents, query: ListQuery
) -> Listing:
    profile, dismissed = recommender.user_profile(user, user_events)
    allowed = _allowed(recommender, query)
    if query.candidates is None:
        allowed[profile.items] = False
    allowed[dismissed] = False
    after, ordering = query.after or Cursor(len(user_events.events)), profile
    if after.events < len(user_events.events):
        ordering, _ = recommender.user_profile(
            user, UserEvents(user_events.events[: after.events], user_events.erased)
        )

    if query.by_rating:
        if recommender.scale.kind == "implicit":
            raise InputError("invalid_request", "This model has no ratings to order by.")
        everything = np.arange(len(allowed), dtype=np.int32)
        scores: Array | None = recommender.engine.ratings(ordering, everything).astype(np.float32)
        source = "personal" if len(ordering.items) else "popular"
    else:
        scores = recommender.engine.scores(ordering)
        source = "popular" if scores is None else "personal"
    scores = recommender.popularity if scores is None else recommender.filled(scores)
    return Listing(source, *_page(recommender, scores, allowed, query, after, profile))


def similar(recommender: Recommender, item: int, query: ListQuery) -> Listing:
    allowed = _allowed(recommender, query)
    allowed[item] = False
    scores = recommender.filled(recommender.engine.similarities(item)).clip(-1, 1)
    nobody, _ = recommender.user_profile(None, UserEvents())
    return Listing(
        "similar", *_page(recommender, scores, allowed, query, query.after or Cursor(0), nobody)
    )


def history(
    recommender: Recommender, user: str, user_events: UserEvents, query: ListQuery
) -> Listing:
    profile, _ = recommender.user_profile(user, user_events)
    scores = np.full(len(recommender.item_ids), -np.inf, np.float32)
    scores[profile.items] = profile.values
    entries, cursor = _page(
        recommender, scores, _allowed(recommender, query), query, query.after or Cursor(0), profile
    )
    return Listing("history", [entry | {"rating": entry["score"]} for entry in entries], cursor)


def _allowed(recommender: Recommender, query: ListQuery) -> Array:
    allowed = recommender.visible(query.filters).copy()
    if query.candidates is not None:
        chosen = np.zeros_like(allowed)
        chosen[recommender.numbers(query.candidates)] = True
        allowed &= chosen
    allowed[recommender.numbers(query.exclude)] = False
    return allowed


def _page(
    recommender: Recommender,
    scores: Array,
    allowed: Array,
    query: ListQuery,
    after: Cursor,
    profile: UserProfile,
) -> tuple[list[dict[str, Any]], Cursor | None]:
    # One more than asked for tells whether there is a next page.
    found = recommender.best_items(scores, allowed, query.count + 1, after.score, after.item)
    items = found[: query.count]
    numbers, own_scores = items.tolist(), scores[items].tolist()
    ratings: list[float | None] = [None] * len(numbers)
    if recommender.scale.kind != "implicit":
        ratings = recommender.engine.ratings(profile, items).tolist()
    ids = recommender.item_ids
    entries: list[dict[str, Any]] = [
        {"item": ids[number], "score": score, "rating": rating}
        for number, score, rating in zip(numbers, own_scores, ratings, strict=True)
    ]
    if query.fields:
        for entry, number in zip(entries, numbers, strict=True):
            entry["attributes"] = recommender.attributes.record(number, query.fields)
    more = len(found) > len(items)
    return entries, Cursor(after.events, own_scores[-1], numbers[-1]) if more else None
