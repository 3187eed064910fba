"""One page of a list: personal, popular or similar."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import numpy as np

from models.arrays import Array
from models.errors import InputError
from models.tasks.recommend.engine import Taste
from models.tasks.recommend.events import Past
from models.tasks.recommend.recommender import Recommender


class Place(NamedTuple):
    """Where a page ended. Later pages keep the order that the first `events` events gave."""

    events: int
    score: float = inf
    item: int = -1


@dataclass(slots=True)
class Wanted:
    count: int
    filters: tuple[tuple[str, str], ...] = ()
    exclude: Sequence[str] = ()
    #: Score these alone, seen or not.
    candidates: Sequence[str] | None = None
    fields: Sequence[str] = ()
    by_rating: bool = False
    after: Place | None = None


class Listing(NamedTuple):
    source: str
    items: list[dict[str, Any]]
    next: Place | None


def recommend(recommender: Recommender, user: str | None, past: Past, wanted: Wanted) -> Listing:
    taste, dismissed = recommender.taste(user, past)
    allowed = _allowed(recommender, wanted)
    if wanted.candidates is None:
        allowed[taste.items] = False
    allowed[dismissed] = False
    after, ordering = wanted.after or Place(len(past.events)), taste
    if after.events < len(past.events):
        ordering, _ = recommender.taste(user, Past(past.events[: after.events], past.erased))

    if wanted.by_rating:
        if recommender.scale.kind == "implicit":
            raise InputError("invalid_request", "This model has no ratings to order by.")
        everything = np.arange(len(allowed), dtype=np.int32)
        scores: Array | None = recommender.engine.ratings(ordering, everything).astype(np.float32)
        source = "personal" if len(ordering.items) else "popular"
    else:
        scores = recommender.engine.scores(ordering)
        source = "popular" if scores is None else "personal"
    scores = recommender.popularity if scores is None else recommender.filled(scores)
    return Listing(source, *_page(recommender, scores, allowed, wanted, after, taste))


def similar(recommender: Recommender, item: int, wanted: Wanted) -> Listing:
    allowed = _allowed(recommender, wanted)
    allowed[item] = False
    scores = recommender.filled(recommender.engine.similarities(item)).clip(-1, 1)
    nobody, _ = recommender.taste(None, Past())
    return Listing(
        "similar", *_page(recommender, scores, allowed, wanted, wanted.after or Place(0), nobody)
    )


def history(recommender: Recommender, user: str, past: Past, wanted: Wanted) -> Listing:
    taste, _ = recommender.taste(user, past)
    scores = np.full(len(recommender.item_ids), -np.inf, np.float32)
    scores[taste.items] = taste.values
    entries, place = _page(
        recommender, scores, _allowed(recommender, wanted), wanted, wanted.after or Place(0), taste
    )
    return Listing("history", [entry | {"rating": entry["score"]} for entry in entries], place)


def _allowed(recommender: Recommender, wanted: Wanted) -> Array:
    allowed = recommender.visible(wanted.filters).copy()
    if wanted.candidates is not None:
        chosen = np.zeros_like(allowed)
        chosen[recommender.numbers(wanted.candidates)] = True
        allowed &= chosen
    allowed[recommender.numbers(wanted.exclude)] = False
    return allowed


def _page(
    recommender: Recommender,
    scores: Array,
    allowed: Array,
    wanted: Wanted,
    after: Place,
    taste: Taste,
) -> tuple[list[dict[str, Any]], Place | None]:
    # One more than asked for tells whether there is a next page.
    found = recommender.best_items(scores, allowed, wanted.count + 1, after.score, after.item)
    items = found[: wanted.count]
    numbers, own_scores = items.tolist(), scores[items].tolist()
    ratings: list[float | None] = [None] * len(numbers)
    if recommender.scale.kind != "implicit":
        ratings = recommender.engine.ratings(taste, items).tolist()
    ids = recommender.item_ids
    entries: list[dict[str, Any]] = [
        {"item": ids[number], "score": score, "rating": rating}
        for number, score, rating in zip(numbers, own_scores, ratings, strict=True)
    ]
    if wanted.fields:
        for entry, number in zip(entries, numbers, strict=True):
            entry["attributes"] = recommender.attributes.record(number, wanted.fields)
    more = len(found) > len(items)
    return entries, Place(after.events, own_scores[-1], numbers[-1]) if more else None
