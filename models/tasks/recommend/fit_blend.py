"""Learn the weights of the signals from what users went on to choose in the validation rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from models.arrays import Array
from models.tasks.recommend.blend import OWN_PREFIX, USUAL_OWN
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.signals import OF_ITEMS, OWN, PERSONAL, Signals
from models.tasks.recommend.softmax import Choices, significant

#: With fewer queries that have something to find, the usual weights stay.
_FEWEST_QUERIES = 40
#: About so many of a query's other items are sampled, and of the user's own.
_SAMPLED, _SAMPLED_OWN = 200, 80
_USUAL = {"ranker": 1.0, "attributes": 0.5, "sequence": 0.3, "last_week": 0.3}


class Query(NamedTuple):
    """A user at one moment, and the items that they chose after it, each with a weight."""

    profile: UserProfile
    items: Array
    weights: Array


class _Rows(NamedTuple):
    signals: Array
    chosen: Array
    offsets: Array


def usual_weights(names: Sequence[str]) -> dict[str, float]:
    return {name: x for name, x in _USUAL.items() if name in names} | USUAL_OWN


def fit_blend(
    signals: Signals,
    names: Sequence[str],
    queries: Iterator[Query],
    competing: Array,
    learns_own: bool,
    seed: int,
) -> dict[str, float]:
    """`competing` marks the items that a list could have had."""
    names = [x for x in (*OF_ITEMS, *PERSONAL) if x in names]
    usual, random = usual_weights(names), np.random.default_rng(seed)
    sampled = [x for query in queries if (x := _sample(signals, names, query, competing, random))]
    if sum(bool(new.chosen.any()) for new, _ in sampled) < _FEWEST_QUERIES:
        weights = np.array([usual.get(x, 0.0) for x in names])
    else:
        weights = _fit_new(_choices([new for new, _ in sampled if new.chosen.any()]), names)
    found = dict(zip(names, weights.tolist(), strict=True)) | USUAL_OWN
    if learns_own and len(sampled) >= _FEWEST_QUERIES:
        found |= _fit_own(sampled, names, weights)
    return {name: round(x, 3) for name, x in found.items() if round(x, 3)}


def _sample(
    signals: Signals,
    names: list[str],
    query: Query,
    competing: Array,
    random: np.random.Generator,
) -> tuple[_Rows, _Rows] | None:
    """The rows of the new items and of the user's own. All that were chosen are among them."""
    personal = [x for x in names if x in PERSONAL]
    candidates, values, own, is_personal = signals.of_user(query.profile, personal)
    items = np.append(np.arange(candidates.head), candidates.tail)
    competes, chosen = competing[items], np.zeros(len(items), np.float32)
    places = candidates.places(query.items)
    is_candidate = (places >= 0) & (places < len(items))
    chosen[places[is_candidate]] = query.weights[is_candidate]
    competes[own] = True
    chosen *= competes
    if not (is_personal and (total := chosen.sum())):
        return None
    # A user who chooses much counts for more, as they do in NDCG, but not in proportion.
    chosen *= min(total, 10) ** 0.5 / total

    def rows(places: Array, chances: Array) -> tuple[Array, _Rows]:
        chances = np.where(chosen[places] > 0, np.float32(1), np.minimum(chances, 1))
        kept = np.flatnonzero(random.random(len(places), np.float32) < chances)
        at = places[kept]
        of_items = [signals.of_items(x, items[at]) for x in names if x in OF_ITEMS]
        return kept, _Rows(np.vstack([*of_items, values[:, at]]).T, chosen[at], -np.log(chances[kept]))

    competes[own] = False
    others = np.flatnonzero(competes)
    # Items that may come near the top of the list are sampled more often.
    likely = values.sum(axis=0)[others] / np.float32(len(personal) ** 0.5)
    likely = np.exp(likely - likely.max(initial=-np.inf))
    even = np.float32(1 / max(len(others), 1))
    _, new = rows(others, _SAMPLED / 2 * (likely / max(likely.sum(), 1) + even))
    own_signals = signals.of_own(query.profile)
    kept, mine = rows(own, np.full(len(own), _SAMPLED_OWN / max(len(own), 1), np.float32))
    return new, mine._replace(signals=np.hstack([mine.signals, own_signals[:, kept].T]))


def _choices(queries: Sequence[_Rows]) -> Choices:
    signals, chosen, offsets = (np.concatenate(x, dtype=np.float32) for x in zip(*queries, strict=True))
    numbers = np.repeat(np.arange(len(queries)), [len(x.chosen) for x in queries])
    return Choices(np.ascontiguousarray(signals), numbers, chosen, offsets)


def _fit_new(choices: Choices, names: list[str]) -> Array:
    """The ranker alone, unless other signals make its lists clearly better."""
    is_ranker = np.array(names) == "ranker"
    prior = is_ranker.astype(float)

    def fitted(kept: Array, start: Array) -> Array:
        weights = np.zeros(len(names))
        weights[kept], _ = choices.with_signals(kept).fit(prior[kept], start[kept])
        return weights

    everything, covariance = choices.fit(prior)
    blended = fitted(significant(everything, covariance, ~is_ranker), everything)
    # A weight near 0 would leave the order to rounding.
    alone = np.maximum(fitted(is_ranker, prior), 0.3 * prior)
    better = choices.gains(blended) - choices.gains(alone)
    return blended if better.mean() > better.std() / len(better) ** 0.5 else alone


def _fit_own(
    sampled: Sequence[tuple[_Rows, _Rows]], names: list[str], weights: Array
) -> dict[str, float]:
    """With the new items' weights held still, all of them are one more choice in each query."""
    queries = []
    for new, own in sampled:
        logits = new.signals @ weights + new.offsets
        others = np.logaddexp.reduce(logits, initial=-30.0)
        offsets = np.append(own.signals[:, : len(names)] @ weights + own.offsets, others)
        signals = np.vstack([own.signals, np.zeros(own.signals.shape[1], np.float32)])
        queries.append(_Rows(signals, np.append(own.chosen, new.chosen.sum()), offsets))
    # A signal that no new item needs is not worth its time for these alone.
    kept = np.append((weights != 0) | np.isin(names, OF_ITEMS), np.ones(len(OWN), bool))
    own_names = [OWN_PREFIX + x for x, is_kept in zip([*names, *OWN], kept, strict=True) if is_kept]
    prior = np.array([USUAL_OWN.get(x, 0.0) for x in own_names])
    learned, _ = _choices(queries).with_signals(kept).fit(prior)
    return dict(zip(own_names, learned.tolist(), strict=True))
