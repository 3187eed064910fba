"""Which items are linked to one item beyond chance: in baskets, by users or by attributes."""

import numpy as np

from models.arrays import Array
from models.tasks.recommend.candidates import Candidates
from models.tasks.recommend.recommender import Recommender
from models.tasks.recommend.scores import NO_ITEMS, Scores

_ITEMS_PER_TERM = 20_000
#: A log-likelihood ratio that chance passes for about one pair in 400.
_LEAST_LOG_LIKELIHOOD_RATIO = 4.0
#: So many times what chance gives.
_LEAST_LIFT = 1.2
#: The fits add about so many choices to each item's, so that rare items do not look identical.
_SHRINK = 5.0
#: The share of the way from the usual cosine to 1 at which two vectors are close.
_CLOSE = 0.3
_BESTSELLERS, _USERS_SAMPLED = 15, 200


def in_baskets(recommender: Recommender, item: int, among: int = 0) -> Scores | None:
    """`among` counts the possible causes of a reason, for a Bonferroni correction."""
    if "signals" not in recommender.state:
        return None
    starts, neighbours, cosines = recommender.state["signals"]["together"]
    row = slice(*starts[item : item + 2]) if item + 1 < len(starts) else slice(0)
    is_used = cosines[row] > 0
    others, cosines = neighbours[row][is_used], cosines[row][is_used]
    if not len(others):
        return None
    cooccurrences = _cooccurrences(recommender, item, others, cosines)
    total = float(cooccurrences.sum())
    if is_used[-1]:
        total = max(total, _total_cooccurrences(recommender, item, others, cosines))
    is_clear = _is_significant(recommender, item, others, cooccurrences, total, among)
    return _found(recommender, "together", cosines[is_clear].clip(max=1), others[is_clear])


def by_engine(recommender: Recommender, item: int, among: int = 0) -> Scores | None:
    cosines = recommender.engine.similarities(item).clip(-1, 1)
    cosines[item : item + 1] = 0
    if not cosines.any():
        return None
    if "signals" not in recommender.state and not among:
        # A version of weights format 1 keeps the answers that it gave.
        return _found(recommender, "similar", cosines, NO_ITEMS)
    if recommender.engine.gives_logits or cosines.min() < 0:
        # These are of learned vectors, and count no users.
        usual = max(float(cosines.mean()), 0)
        cosines[cosines < usual + (1 - usual) * _CLOSE * (2 if among else 1)] = 0
    else:
        others = np.flatnonzero(cosines)
        cooccurrences = _cooccurrences(recommender, item, others, cosines[others])
        total = float(cooccurrences.sum())
        cosines[others] *= _is_significant(recommender, item, others, cooccurrences, total, among)
    return _found(recommender, "similar", cosines, NO_ITEMS)


def by_attributes(recommender: Recommender, item: int, among: int = 0) -> Scores | None:
    found = Candidates.of_catalog(len(recommender.item_ids), _ITEMS_PER_TERM)
    total, asked = np.zeros(found.capacity, np.float32), np.array([item], np.int32)
    place = found.places(asked)
    recommender.index.add(total, found, asked, np.ones(1, np.float32), _ITEMS_PER_TERM)
    total[place] = 0
    cosines, tail = total[: len(found)].clip(max=1), found.tail
    if (meanings := recommender.meanings) and meanings.vectors[item].any():
        by_terms, tail = (1 - meanings.share) * cosines, NO_ITEMS
        cosines = meanings.share * (meanings.vectors @ meanings.vectors[item]).clip(0, 1)
        cosines[found.items] += by_terms
        cosines[item] = 0
    # A word that every title has links nothing.
    usual = float(cosines.sum()) / len(recommender.item_ids)
    cosines[cosines < (usual + (1 - usual) * _CLOSE if among else usual * _LEAST_LIFT)] = 0
    return _found(recommender, "attributes", cosines, tail)


def _found(recommender: Recommender, source: str, values: Array, tail: Array) -> Scores | None:
    return Scores(source, values, tail, recommender.zeros) if values.any() else None


def _cooccurrences(recommender: Recommender, item: int, others: Array, cosines: Array) -> Array:
    """About how often each was chosen with the item, worked back from their cosine."""
    user_counts = recommender.popularity.user_counts
    return np.asarray(
        cosines * np.sqrt((user_counts(item) + _SHRINK) * (user_counts(others) + _SHRINK))
    )


def _total_cooccurrences(
    recommender: Recommender, item: int, others: Array, cosines: Array
) -> float:
    """For a row of neighbours that is cut short: the lower of two bounds on the item's total.

    A bestseller that the row lacks has at most its last cosine. And a basket is no larger than its
    user's history.
    """
    popularity = recommender.popularity
    best = np.arange(min(_BESTSELLERS, len(recommender.item_ids)))
    bounds = np.full(len(best), cosines[-1])
    bounds[others[others < len(best)]] = cosines[others < len(best)]
    rates = _cooccurrences(recommender, item, best, bounds) / (popularity.user_counts(best) + 1)
    starts = recommender.state["history"]["starts"]
    step = len(starts) // _USERS_SAMPLED + 1
    sizes = (starts[1::step] - starts[:-1:step]).astype(float)
    by_histories = popularity.user_counts(item) * (sizes @ (sizes - 1)) / max(sizes.sum(), 1)
    return float(min(np.sort(rates)[len(best) // 2] * popularity.choices, by_histories))


def _is_significant(
    recommender: Recommender,
    item: int,
    others: Array,
    cooccurrences: Array,
    total: float,
    among: int,
) -> Array:
    """A Poisson likelihood-ratio test. By chance, `total` would be shared out by popularity."""
    popularity = recommender.popularity
    ours, theirs = float(popularity.user_counts(item)), popularity.user_counts(others)
    users = max(len(recommender.users), 1)
    rate, needed = (
        total / max(popularity.choices - ours, 1e-9),
        _LEAST_LOG_LIKELIHOOD_RATIO + np.log(max(among, 1)),
    )
    if not among:
        # Bestsellers are alike if their users overlap more than any would. And a rare item's few
        # co-occurrences are all that is known of it.
        rate, needed = min(rate, ours / users), min(needed, ours / 8)
    expected = rate * theirs + 1e-9
    evidence = cooccurrences * np.log(cooccurrences / expected) - (cooccurrences - expected)
    # The overlap of items that many have varies less.
    needed *= np.maximum((1 - ours / users) * (1 - theirs / users), 0.25)
    return np.asarray((cooccurrences >= _LEAST_LIFT * expected) & (evidence >= needed))
