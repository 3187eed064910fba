"""Simulated users, some of them heavy, whose lists a canary splits."""

import numpy as np

from models.insight.rates import BUCKETS, compare_rates, deciding_rate

CLICK_RATE, CONVERSIONS_PER_CLICK = 0.05, 0.2


def growing_counts(seed, users=20_000, lists=400_000, share=0.5, lift=0.0, tail=1.5, looks=60):
    """The counts so far at each look, as (look, side, bucket, 3). They grow a thousandfold.

    Users' activity is Pareto with the index `tail`, and each has a click rate of their own.
    """
    random = np.random.default_rng(seed)
    activity = 1 + random.pareto(tail, users)
    side = random.random(users) < share
    rate = random.beta(1, 1 / CLICK_RATE - 1, users) * (1 + lift * side)
    cell = side * BUCKETS + random.integers(BUCKETS, size=users)
    steps = np.diff(np.geomspace(lists / 1_000, lists, looks).astype(int), prepend=0)
    user = random.permutation(
        np.repeat(np.arange(users), random.multinomial(steps.sum(), activity / activity.sum()))
    )
    luck, place = random.random(len(user)) / rate[user], np.repeat(np.arange(looks), steps)
    place = place * 2 * BUCKETS + cell[user]
    hits = place, place[luck < 1], place[luck < CONVERSIONS_PER_CLICK]
    counts = np.stack([np.bincount(x, minlength=looks * 2 * BUCKETS) for x in hits], -1)
    return counts.reshape(looks, 2, BUCKETS, 3).cumsum(0)


def verdict_of(counts):
    compared = compare_rates(counts[:, None])
    return compared[deciding_rate(compared)][0] if compared else "undecided"


def first_verdict(looks, words=("better", "worse", "same")):
    """What someone who polls would act on."""
    return next((x for x in map(verdict_of, looks) if x in words), "undecided")
