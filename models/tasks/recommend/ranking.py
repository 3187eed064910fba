"""The scores behind each kind of list, and the reason for each item."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from models.arrays import Array
from models.tasks.recommend.candidates import Candidates, SparseRows
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.popularity import padded
from models.tasks.recommend.recommender import Recommender
from models.tasks.recommend.scores import NO_ITEMS, Scores

ReasonKind = Literal["bought_before", "viewed", "chosen_with", "alike", "trending", "popular"]
_ITEMS_PER_TERM = 20_000
_ALL = 1_000, 1_000
#: So many of a history's items are looked at for one that explains a listed item.
_MOST_CAUSES = 200


class Reason(NamedTuple):
    kind: ReasonKind
    #: For `chosen_with` and `alike`: the number of the item that led here. Otherwise -1.
    item: int = -1


def personal(recommender: Recommender, profile: UserProfile) -> Scores:
    """The source is `personal`, or `popular` where the profile says nothing."""
    scores = None
    if recommender.blend is not None:
        scores = recommender.blend.scores(profile)
    elif (values := recommender.engine.scores(profile)) is not None:
        # An item that the engine does not know comes last.
        size = len(recommender.item_ids)
        scores = Scores("personal", padded(values, size, min(values.min(), 0)) if len(values) < size else values)
    if scores is None and len(profile.items) and recommender.by_attributes is not None:
        scores = recommender.by_attributes.scores(profile)
    return scores or recommender.popularity.current


def popular(recommender: Recommender, days: float | None = None) -> Scores:
    """With `days`, by the users who chose each item within so many days of the latest event."""
    popularity = recommender.popularity
    return popularity.overall if days is None else popularity.within(days)


def similar(recommender: Recommender, items: Sequence[int]) -> Scores:
    """The mean cosine. The source is `similar`, `attributes` or, as a fallback, `popular`."""
    found = [x for item in dict.fromkeys(items) if (x := _like_one(recommender, item))]
    if len(found) < 2:
        return found[0] if found else popular(recommender)
    head = max(len(x.values) - len(x.tail) for x in found)
    tail = np.unique(np.concatenate([x.tail[x.tail >= head] for x in found]))
    scored = np.append(np.arange(head), tail)
    source = "similar" if any(x.source == "similar" for x in found) else "attributes"
    mean = sum((x.at(scored) for x in found), np.float32(0)) / np.float32(len(found))
    return Scores(source, np.asarray(mean), tail, recommender.zeros)


def _like_one(recommender: Recommender, item: int) -> Scores | None:
    cosines = recommender.engine.similarities(item).clip(-1, 1)
    if np.count_nonzero(cosines) > (item < len(cosines) and cosines[item] != 0):
        return Scores("similar", cosines, NO_ITEMS, recommender.zeros)
    return _neighbours(recommender, [item], "similar") or _by_attributes(recommender, item)


def _sparse_scores(
    recommender: Recommender, source: str, found: Candidates, total: Array, asked: Sequence[int]
) -> Scores | None:
    total[places[places >= 0] if len(places := found.places(np.array(asked, np.int32))) else []] = 0
    if not total.any():
        return None
    return Scores(source, total[: len(found)].clip(max=1), found.tail, recommender.zeros)


def _by_attributes(recommender: Recommender, item: int) -> Scores | None:
    found = Candidates.of_catalog(len(recommender.item_ids), _ITEMS_PER_TERM)
    total, asked = np.zeros(found.capacity, np.float32), np.array([item], np.int32)
    recommender.index.add(total, found, asked, np.ones(1, np.float32), _ITEMS_PER_TERM)
    return _sparse_scores(recommender, "attributes", found, total, [item])


def _neighbours(recommender: Recommender, items: Sequence[int], source: str) -> Scores | None:
    if "signals" not in recommender.state:
        return None
    found = Candidates.of_catalog(len(recommender.item_ids))
    total, asked = np.zeros(found.capacity, np.float32), np.unique(items).astype(np.int32)
    weights = np.full(len(asked), 1 / len(asked), np.float32)
    found.add(total, SparseRows(*recommender.state["signals"]["together"]), asked, weights, _ALL)
    return _sparse_scores(recommender, source, found, total, items)


def together(recommender: Recommender, items: Sequence[int]) -> Scores:
    """The source is `together`, or else that of `similar`."""
    return _neighbours(recommender, items, "together") or similar(recommender, items)


def reasons(
    recommender: Recommender, scores: Scores, asked: UserProfile | Sequence[int], items: Array
) -> list[Reason]:
    """`asked` is what the scores were made for."""
    popularity, values = recommender.popularity, scores.at(items)
    is_recent = scores.source == "popular" and scores.rest is not popularity.overall.rest
    found = [
        Reason("trending" if is_rising or (is_recent and not asked) else "popular")
        for is_rising in popularity.is_rising(items)
    ]
    if isinstance(asked, UserProfile):
        liked = np.argsort(-asked.likes, kind="stable")[: min(_MOST_CAUSES, np.sum(asked.likes > 0))]
        causes, is_open = asked.items[liked], ~np.isin(items, asked.items)
        if popularity.shift is not None:
            is_open &= popularity.shift.gains[items] <= values / 2
        for row in np.flatnonzero(np.isin(items, asked.items)).tolist():
            found[row] = Reason("bought_before" if items[row] in asked.consumed else "viewed")
    else:
        causes, is_open = np.array(asked, np.int32)[:_MOST_CAUSES], values > 0
    if scores.source != "popular" and len(causes):
        for row in np.flatnonzero(is_open).tolist():
            cause = _cause(recommender, int(items[row]), causes, scores.source)
            found[row] = cause or found[row]
    return found


def _cause(recommender: Recommender, item: int, causes: Array, source: str) -> Reason | None:
    """The one of `causes` that is nearest to the item, by what users chose or by attributes."""
    ways = [lambda: _by_attributes(recommender, item)]
    if source != "attributes":
        ways[:0] = [lambda: _neighbours(recommender, [item], "similar")]
        ways.insert(1, lambda: _like_one(recommender, item))
    for way in ways:
        if (near := way()) and (closeness := near.at(causes)).max() > 0:
            by_choices = near.source == "similar" and not recommender.engine.gives_logits
            return Reason("chosen_with" if by_choices else "alike", int(causes[closeness.argmax()]))
    return None
