"""Learn the weights of the signals from what users went on to choose in the validation rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from models.arrays import Array
from models.tasks.recommend.blend import OWN_PREFIX, USUAL_OWN
from models.tasks.recommend.conditional_logit import Choices, backward_elimination
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.scores import Scores
from models.tasks.recommend.signals import OF_ITEMS, OWN, PERSONAL, Signals

#: With fewer queries that have something to find, the usual weights stay.
_FEWEST_QUERIES = 40
#: About so many of a query's other items are sampled, and of the user's own.
_SAMPLED, _SAMPLED_OWN = 200, 80
_SHARED_FACTORS = (0.0, 0.3, 0.6, 1.0)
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
    queries: Sequence[Query],
    competing: Array,
    is_timely: bool,
    seed: int,
) -> dict[str, float]:
    """`competing` marks the items that a list could have had.

    A log `is_timely` if it has times, and events other than ratings. Those follow what is on offer
    at the time and may repeat, while ratings are mostly of things that were seen long before.
    """
    names = [x for x in (*OF_ITEMS, *PERSONAL) if x in names]
    usual, random = usual_weights(names), np.random.default_rng(seed)
    sampled = [x for query in queries if (x := _sample(signals, names, query, competing, random))]
    if sum(bool(new.chosen.any()) for new, _ in sampled) < _FEWEST_QUERIES:
        weights = np.array([usual.get(x, 0.0) for x in names])
    else:
        options = _options(_choices([new for new, _ in sampled if new.chosen.any()]), names)
        ndcgs = _ndcgs(signals, names, options, queries, competing)
        good = options[_within_one_error(ndcgs)]
        weights = good[-1 if is_timely else 0]
    found = dict(zip(names, weights.tolist(), strict=True)) | USUAL_OWN
    if is_timely and len(sampled) >= _FEWEST_QUERIES:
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
    items = candidates.items
    competes, chosen = competing[items], np.zeros(len(items), np.float32)
    places = candidates.places(query.items)
    is_candidate = (places >= 0) & (places < len(items))
    chosen[places[is_candidate]] = query.weights[is_candidate]
    competes[own] = True
    chosen *= competes
    if not (is_personal and (total := float(chosen.sum()))):
        return None
    # A user who chooses much counts for more, as they do in NDCG, but not in proportion.
    chosen *= min(total, 10) ** 0.75 / total

    def rows(places: Array, chances: Array) -> tuple[Array, _Rows]:
        chances = np.where(chosen[places] > 0, np.float32(1), np.minimum(chances, 1))
        kept = np.flatnonzero(random.random(len(places), np.float32) < chances)
        at = places[kept]
        of_items = [signals.of_items(x, items[at]) for x in names if x in OF_ITEMS]
        return kept, _Rows(
            np.vstack([*of_items, values[:, at]]).T, chosen[at], -np.log(chances[kept])
        )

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
    signals, chosen, offsets = (
        np.concatenate(x, dtype=np.float32) for x in zip(*queries, strict=True)
    )
    numbers = np.repeat(np.arange(len(queries)), [len(x.chosen) for x in queries])
    return Choices(np.ascontiguousarray(signals), numbers, chosen, offsets)


def _options(choices: Choices, names: list[str]) -> Array:
    """Rows of weights, the simplest first: the ranker alone, and then ever more of `OF_ITEMS`.

    The likelihood leans on popularity to explain the long tail, more than suits a list's top.
    """
    is_ranker = np.array(names) == "ranker"
    prior, shared = is_ranker.astype(float), np.isin(names, OF_ITEMS)

    everything, covariance = choices.fit(prior)
    # Each personal signal takes time in every list, and so must show its use.
    kept = backward_elimination(everything, covariance, ~is_ranker & ~shared)
    # On few rows the ranker may seem to harm, which it will not once it has more.
    blended = choices.fit_among(kept & ~(is_ranker & (everything < 0)), prior, everything)
    if "popularity" in names:
        # No item may gain by being rare, or one that was just added would lead every list.
        of_shares = np.isin(names, ("popularity", "last_week", "last_month"))
        blended[names.index("popularity")] -= min(blended[of_shares].sum(), 0)
    # A weight near 0 would leave the order to rounding.
    alone = np.maximum(choices.fit_among(is_ranker, prior), 0.3 * prior)
    return np.array([alone, *(np.where(shared, x, 1) * blended for x in _SHARED_FACTORS)])


def _ndcgs(
    signals: Signals, names: list[str], options: Array, queries: Sequence[Query], competing: Array
) -> Array:
    """Of the new items in each query's top 10, shaped (queries, options)."""
    personal = [x for x in PERSONAL if x in names and options[:, names.index(x)].any()]
    of_personal = options[:, [names.index(x) for x in personal]].astype(np.float32)
    items, shared = np.arange(signals.size), np.zeros((len(options), signals.size), np.float32)
    for name in set(names).intersection(OF_ITEMS):
        shared += np.outer(options[:, names.index(name)], signals.of_items(name, items))
    discounts, found = 1 / np.log2(np.arange(2, 12)), []
    for profile, wanted, weights in queries:
        weights = weights * (competing[wanted] & ~np.isin(wanted, profile.items))
        if not weights.any():
            continue
        candidates, values, _, _ = signals.of_user(profile, personal)
        gains, best = dict(zip(wanted.tolist(), weights, strict=True)), np.sort(weights)[:-11:-1]
        row = []
        for logits, of_items in zip(of_personal @ values, shared, strict=True):
            scores = Scores("personal", logits + candidates.pick(of_items), candidates.tail)
            top, _ = scores.top(competing, profile.items, len(discounts))
            row.append(discounts[: len(top)] @ [gains.get(x, 0) for x in top.tolist()])
        found.append(np.array(row) / (discounts[: len(best)] @ best))
    return np.array(found)


def _within_one_error(ndcgs: Array) -> Array:
    """The options within a standard error of the best. The quickest, the first, is given two."""
    losses = ndcgs[:, [ndcgs.mean(axis=0).argmax()]] - ndcgs
    errors = losses.std(axis=0) / len(ndcgs) ** 0.5
    errors[0] *= 2
    return np.asarray(losses.mean(axis=0) <= errors)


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
    choices = _choices(queries).with_signals(kept)
    choices = replace(choices, offsets=choices.offsets + choices.signals @ prior.astype(np.float32))
    # Few repeats would give wild weights, so each departure from the usual one must show its use.
    everything = np.ones(len(prior), bool)
    learned = prior + choices.fit_among(
        backward_elimination(*choices.fit(0 * prior), everything), 0 * prior
    )
    return dict(zip(own_names, learned.tolist(), strict=True))
