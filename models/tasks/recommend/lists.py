"""One page of a list. No work here grows with the catalog, except to order by rating."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from models.arrays import Array
from models.errors import InputError
from models.tasks.recommend import ranking
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.events import Event, UserEvents
from models.tasks.recommend.merchandising import NO_RULES, Merchandising
from models.tasks.recommend.pages import Arrangement, Page, Place, cut, ranked_page
from models.tasks.recommend.recommender import Recommender
from models.tasks.recommend.scores import NO_ITEMS, Scores

Seen = Literal["exclude", "include", "only"]


class Cursor(NamedTuple):
    """Later pages keep the order that the user's first `events` stored events gave."""

    events: int
    place: Place = Place()


@dataclass(slots=True)
class ListSpec:
    count: int
    filters: tuple[tuple[str, str], ...] = ()
    exclude: Sequence[str] = ()
    #: Score these alone.
    candidates: Sequence[str] | None = None
    fields: Sequence[str] = ()
    by_rating: bool = False
    after: Cursor | None = None
    seen: Seen = "exclude"
    rules: Merchandising = field(default_factory=lambda: NO_RULES)
    explain: bool = False
    #: A reason then names no hidden item, and describes none that a rule keeps out.
    for_token: bool = False


class Visitor(NamedTuple):
    user: str | None = None
    stored: UserEvents = UserEvents()
    #: Events from the request, which count as coming before and after the stored ones.
    first: Sequence[Event] = ()
    last: Sequence[Event] = ()

    def profile(self, recommender: Recommender, stored: int) -> tuple[UserProfile, Array]:
        """With only the first so many of the stored events."""
        known = self.stored
        if self.first or self.last or stored < len(known.events):
            known = known._replace(events=[*self.first, *known.events[:stored], *self.last])
        return recommender.user_profile(self.user, known)


class Listing(NamedTuple):
    source: str
    items: list[dict[str, Any]]
    next: Cursor | None


class PersonalPage(NamedTuple):
    page: Page
    scores: Scores
    #: The profile that gave the scores, and the present one.
    ordering: UserProfile
    profile: UserProfile


def personal_page(recommender: Recommender, visitor: Visitor, spec: ListSpec) -> PersonalPage:
    stored = len(visitor.stored.events)
    profile, excluded = visitor.profile(recommender, stored)
    ordering = profile
    if spec.after and spec.after.events < stored:
        ordering, _ = visitor.profile(recommender, spec.after.events)
    scores = (_by_rating if spec.by_rating else ranking.personal)(recommender, ordering)
    among = None if spec.candidates is None else np.unique(recommender.numbers(spec.candidates))
    if spec.seen == "only":
        among = profile.consumed if among is None else np.intersect1d(among, profile.consumed)
    elif spec.seen == "exclude":
        excluded = _joined(excluded, profile.consumed)
    page = _page(recommender, scores, spec, excluded, among)
    return PersonalPage(page, scores, ordering, profile)


def recommend(recommender: Recommender, visitor: Visitor, spec: ListSpec) -> Listing:
    page, scores, ordering, profile = personal_page(recommender, visitor, spec)
    entries = _entries(recommender, page, _ratings(recommender, profile, page), spec)
    if spec.explain:
        _add_reasons(recommender, entries, page, scores, ordering, spec)
    events = spec.after.events if spec.after else len(visitor.stored.events)
    return Listing(scores.source, entries, page.next and Cursor(events, page.next))


def popular(recommender: Recommender, days: float | None, spec: ListSpec) -> Listing:
    return _shared(recommender, ranking.popular(recommender, days), [], spec)


def related(
    recommender: Recommender,
    rank: Callable[[Recommender, Sequence[int]], Scores],
    items: Sequence[int],
    spec: ListSpec,
) -> Listing:
    """`rank` is `ranking.similar` or `ranking.together`."""
    return _shared(recommender, rank(recommender, items), items, spec)


def history(recommender: Recommender, user: str, stored: UserEvents, spec: ListSpec) -> Listing:
    """Of a rule, only the filters apply."""
    profile, _ = recommender.user_profile(user, stored)
    items, unrated = profile.items, np.isnan(profile.values)
    scores = np.where(unrated, np.float32(recommender.scale.low), profile.values)
    after = spec.after.place if spec.after else Place()
    kept = recommender.visible(spec.rules.filters + spec.filters)[items]
    kept &= ~np.isin(items, recommender.numbers(spec.exclude))
    kept &= ~unrated | np.isin(items, profile.consumed)
    kept &= (scores < after.score) | ((scores == after.score) & (items > after.item))
    rows = np.flatnonzero(kept)
    rows = rows[np.lexsort((items[rows], -scores[rows]))]
    page = cut(items[rows], scores[rows], spec.count)
    # JSON has NaN as null.
    entries = _entries(recommender, page, profile.values[rows[: spec.count]].tolist(), spec)
    return Listing("history", entries, page.next and Cursor(0, page.next))


def _shared(
    recommender: Recommender, scores: Scores, asked: Sequence[int], spec: ListSpec
) -> Listing:
    """A list that is the same for every user."""
    page = _page(recommender, scores, spec, np.array(asked, np.int32))
    entries = _entries(recommender, page, _ratings(recommender, None, page), spec)
    if spec.explain:
        _add_reasons(recommender, entries, page, scores, asked, spec)
    return Listing(scores.source, entries, page.next and Cursor(0, page.next))


def _by_rating(recommender: Recommender, profile: UserProfile) -> Scores:
    if recommender.scale.kind == "implicit":
        raise InputError("invalid_request", "This model has no ratings to order by.")
    everything = np.arange(len(recommender.item_ids), dtype=np.int32)
    ratings = recommender.engine.ratings(profile, everything).astype(np.float32)
    return Scores("personal" if len(profile.items) else "popular", ratings)


def _joined(first: Array, second: Array) -> Array:
    return np.concatenate((first, second)) if len(first) else second


def _page(
    recommender: Recommender,
    scores: Scores,
    spec: ListSpec,
    excluded: Array = NO_ITEMS,
    among: Array | None = None,
) -> Page:
    rules, after = spec.rules, spec.after.place if spec.after else Place()
    allowed = recommender.visible(rules.filters + spec.filters)
    if spec.exclude:
        excluded = _joined(excluded, recommender.numbers(spec.exclude))
    if rules.factors is not None:
        scores = scores.boosted(rules.factors)
    if among is not None:
        scores = scores.among(among)
    if not (rules.pins or rules.diversity or after.ahead):
        return ranked_page(scores, allowed, excluded, spec.count, after)
    pins = {
        position: item
        for position, item in rules.pins.items()
        if allowed[item] and item not in excluded and (among is None or item in among)
    }
    excluded = _joined(excluded, np.array(list(rules.pins.values()), np.int32))
    # The cursor may come from a process whose catalog is a moment ahead.
    after = after._replace(recent=[x for x in after.recent if x < len(allowed)])
    arrangement = Arrangement(pins, rules.diversity, partial(rules.groups, recommender.attributes))
    return arrangement.page(scores, allowed, excluded, spec.count, after)


def _ratings(
    recommender: Recommender, profile: UserProfile | None, page: Page
) -> Sequence[float | None]:
    if recommender.scale.kind == "implicit":
        return [None] * len(page.items)
    profile = profile or recommender.user_profile(None, UserEvents())[0]
    ratings: list[float] = recommender.engine.ratings(profile, page.items).tolist()
    return ratings


def _entries(
    recommender: Recommender, page: Page, ratings: Sequence[float | None], spec: ListSpec
) -> list[dict[str, Any]]:
    ids, numbers = recommender.item_ids, page.items.tolist()
    entries: list[dict[str, Any]] = [
        {"item": ids[number], "score": score, "rating": rating}
        for number, score, rating in zip(numbers, page.scores.tolist(), ratings, strict=True)
    ]
    if spec.fields:
        for entry, number in zip(entries, numbers, strict=True):
            entry["attributes"] = recommender.attributes.record(number, spec.fields)
    return entries


def _add_reasons(
    recommender: Recommender,
    entries: list[dict[str, Any]],
    page: Page,
    scores: Scores,
    asked: UserProfile | Sequence[int],
    spec: ListSpec,
) -> None:
    reasons = ranking.reasons(recommender, scores, asked, page.items)
    shown = recommender.visible(spec.rules.filters)
    for entry, number, (kind, cause) in zip(entries, page.items.tolist(), reasons, strict=True):
        reason: dict[str, Any] = {"kind": kind, "item": None}
        entry["reason"] = reason
        if number in page.pinned:
            reason["kind"] = "pinned"
        elif cause >= 0 and (not spec.for_token or recommender.visible()[cause]):
            reason["item"] = recommender.item_ids[cause]
            if spec.fields and (not spec.for_token or shown[cause]):
                reason["attributes"] = recommender.attributes.record(cause, spec.fields)
