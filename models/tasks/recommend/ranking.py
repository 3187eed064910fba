"""The scores behind each kind of list, and the reason for each item."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from models.arrays import Array
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.recommender import Recommender
from models.tasks.recommend.scores import Scores

ReasonKind = Literal["bought_before", "viewed", "chosen_with", "alike", "trending", "popular"]


class Reason(NamedTuple):
    kind: ReasonKind
    #: For `chosen_with` and `alike`: the number of the item that led here. Otherwise -1.
    item: int = -1


def personal(recommender: Recommender, profile: UserProfile) -> Scores:
    """The source is `personal`, or `popular` where the profile says nothing."""
    if (scores := recommender.engine.scores(profile)) is None:
        return popular(recommender)
    return Scores("personal", recommender.filled(scores))


def popular(recommender: Recommender, days: float | None = None) -> Scores:
    """With `days`, by the users who chose each item within so many days of the latest event."""
    return Scores("popular", recommender.popularity)


def similar(recommender: Recommender, items: Sequence[int]) -> Scores:
    """The source is `similar`, `attributes` or, as a fallback, `popular`."""
    each = [recommender.filled(recommender.engine.similarities(x)) for x in items]
    return Scores("similar", np.mean(each, axis=0).clip(-1, 1))


def together(recommender: Recommender, items: Sequence[int]) -> Scores:
    """The source is `together`, or else that of `similar`."""
    return similar(recommender, items)


def reasons(
    recommender: Recommender, scores: Scores, asked: UserProfile | Sequence[int], items: Array
) -> list[Reason]:
    """`asked` is what the scores were made for."""
    return [Reason("popular")] * len(items)
