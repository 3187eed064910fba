"""The scores behind each kind of list, and the reason for each item."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from models.arrays import Array
from models.tasks.recommend import links
from models.tasks.recommend.candidates import SMALL_CATALOG
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.popularity import TIE_BREAK, padded
from models.tasks.recommend.recommender import Recommender
from models.tasks.recommend.scores import Scores

ReasonKind = Literal["bought_before", "viewed", "chosen_with", "alike", "trending", "popular"]
#: So many of a history's items are looked at for one that explains a listed item.
_MOST_CAUSES = 200
#: Further down a page, a cause is looked for only in baskets, which is quick.
_MOST_SEARCHED = 50


class Reason(NamedTuple):
    kind: ReasonKind
    #: For `chosen_with` and `alike`: the number of the item that led here. Otherwise -1.
    item: int = -1


def personal(recommender: Recommender, profile: UserProfile) -> Scores:
    """The source is `personal`, or `popular` where the profile says nothing."""
    scores, shift = None, recommender.popularity.shift
    if recommender.blend is not None and (shift or not recommender.can_skip_blend):
        scores = recommender.blend.scores(profile, shift)
    elif (values := recommender.engine.scores(profile)) is not None:
        # An item that the engine does not know comes last.
        if len(values) < len(recommender.item_ids):
            values = padded(values, len(recommender.item_ids), min(values.min(), 0))
        scores = Scores("personal", values)
    if (scores is None or scores.source != "personal") and recommender.by_attributes is not None:
        alike = recommender.by_attributes.scores(profile, shift)
        scores = alike if alike and alike.source == "personal" else scores
    return scores or recommender.popularity.current


def popular(recommender: Recommender, days: float | None = None) -> Scores:
    """With `days`, by the users who chose each item within so many days of the latest event."""
    popularity = recommender.popularity
    return popularity.overall if days is None else popularity.within(days)


def similar(recommender: Recommender, items: Sequence[int]) -> Scores:
    """The mean cosine, or 0 for an item that is linked to none beyond chance.

    The source is `similar`, `attributes` or, as a fallback, `popular`.
    """
    found = [x for item in dict.fromkeys(items) if (x := _similar_to(recommender, item))]
    return _mean(recommender, found) if found else popular(recommender)


def together(recommender: Recommender, items: Sequence[int]) -> Scores:
    """The source is `together`, or else that of `similar`."""
    found = [x for item in dict.fromkeys(items) if (x := links.in_baskets(recommender, item))]
    return _mean(recommender, found) if found else similar(recommender, items)


def _similar_to(recommender: Recommender, item: int) -> Scores | None:
    if found := links.by_engine(recommender, item) or links.in_baskets(recommender, item):
        return found._replace(source="similar")
    return links.by_attributes(recommender, item)


def _mean(recommender: Recommender, found: Sequence[Scores]) -> Scores:
    if len(found) == 1:
        return found[0]
    head = max(len(x.values) - len(x.tail) for x in found)
    tail = np.unique(np.concatenate([x.tail[x.tail >= head] for x in found]))
    total = np.zeros(head + len(tail), np.float32)
    for _, values, items, _, _ in found:
        count = len(values) - len(items)
        total[:count] += values[:count]
        total[np.where(items < head, items, head + np.searchsorted(tail, items))] += values[count:]
    source = next((x.source for x in found if x.source != "attributes"), "attributes")
    return Scores(source, total / np.float32(len(found)), tail, recommender.zeros)


def reasons(
    recommender: Recommender, scores: Scores, asked: UserProfile | Sequence[int], items: Array
) -> list[Reason]:
    """`asked` is what the scores were made for."""
    popularity = recommender.popularity
    is_trending = popularity.is_rising(items)
    if not asked and scores.rest is not popularity.overall.rest:
        is_trending |= scores.at(items) > TIE_BREAK * 2
    found = [Reason("trending" if x else "popular") for x in is_trending]
    if isinstance(asked, UserProfile):
        causes = _in_history(recommender, scores, asked, items)
    else:
        causes = _among_asked(recommender, scores.source, asked, items)
    return [causes.get(row, usual) for row, usual in enumerate(found)]


def _among_asked(
    recommender: Recommender, source: str, asked: Sequence[int], items: Array
) -> dict[int, Reason]:
    """By row of `items`: the asked item that adds most to its score."""
    found, best = {}, np.zeros(len(items), np.float32)
    link = links.in_baskets if source == "together" else _similar_to
    for cause in dict.fromkeys(() if source == "popular" else asked):
        if near := link(recommender, cause):
            closeness = near.at(items)
            for row in np.flatnonzero(closeness > best).tolist():
                found[row], best[row] = _reason(recommender, near, cause), closeness[row]
    return found


def _in_history(
    recommender: Recommender, scores: Scores, profile: UserProfile, items: Array
) -> dict[int, Reason]:
    """By row of `items`: that the user has it, or the item of theirs that is closest to it."""
    is_own = np.isin(items, profile.items)
    found = {
        row: Reason("bought_before" if items[row] in profile.consumed else "viewed")
        for row in np.flatnonzero(is_own).tolist()
    }
    liked = np.argsort(-profile.likes, kind="stable")[: np.sum(profile.likes > 0)]
    causes, is_open = profile.items[liked[:_MOST_CAUSES]], ~is_own
    if scores.source == "popular" or not len(causes):
        return found
    if (shift := recommender.popularity.shift) is not None:
        is_open &= shift.gains_of(items) <= scores.at(items) / 2
    ways = [links.in_baskets]
    ways += [links.by_engine] * (len(recommender.item_ids) <= SMALL_CATALOG)
    ways += [links.by_attributes] * _uses_attributes(recommender, profile)
    for turn, row in enumerate(np.flatnonzero(is_open).tolist()):
        for way in ways if turn < _MOST_SEARCHED else ways[:1]:
            near = way(recommender, int(items[row]), len(causes))
            if near and (closeness := near.at(causes)).max() > 0:
                found[row] = _reason(recommender, near, int(causes[closeness.argmax()]))
                break
    return found


def _uses_attributes(recommender: Recommender, profile: UserProfile) -> bool:
    blend = recommender.blend
    if recommender.engine.gives_logits or (blend and blend.weights.get("attributes", 0) > 0):
        return True
    # They are the fallback where the user's items lead nowhere.
    return recommender.engine.scores(profile) is None


def _reason(recommender: Recommender, near: Scores, cause: int) -> Reason:
    by_users = near.source == "similar" and not recommender.engine.gives_logits
    return Reason("chosen_with" if by_users or near.source == "together" else "alike", cause)
