"""False verdicts and power of a recommender's canary, on simulated users, with 60 looks each."""

import numpy as np

from benchmarks.rig import show
from models.insight.rates import BUCKETS, find_rates
from tests.support.traffic import (
    CLICK_RATE,
    CONVERSIONS_PER_CLICK,
    first_verdict,
    growing_counts,
    verdict_of,
)

EQUAL_TRIALS, LIFTED_TRIALS = 500, 100
#: Users, the canary's share, and the Pareto index of their activity.
CASES = [(20_000, 0.5, 1.5), (20_000, 0.1, 1.5), (20_000, 0.5, 1.1), (500, 0.5, 1.5)]
CASES += [(200_000, 0.5, 2.5)]


def differs_by_list(looks):
    """The same three standard errors, with lists taken as independent."""
    lists, clicks, _ = looks.sum(2).clip(1).T
    rate = clicks.sum(0) / lists.sum(0)
    error = np.sqrt(rate * (1 - rate) * (1 / lists).sum(0))
    return (abs(np.diff(clicks / lists, axis=0)) > 3 * error).any()


def equal_versions(looks):
    low, high = find_rates(looks[-1, 0])[1]["click_rate"]
    is_false = first_verdict(looks, ("better", "worse")) != "undecided"
    return is_false, differs_by_list(looks), low <= CLICK_RATE <= high


def long_trial(seed):
    """Equal versions and independent lists, with 200 looks from a thousand lists to a billion.

    Returns whether a look found a difference, and the lists at the first that said `same`.
    """
    random = np.random.default_rng(seed)
    steps = np.diff(np.geomspace(8, 8e6, 200).astype(int), prepend=0)
    lists = np.broadcast_to(steps[:, None, None], (len(steps), 2, BUCKETS))
    clicks = random.binomial(lists, CLICK_RATE)
    looks = np.stack([lists, clicks, random.binomial(clicks, CONVERSIONS_PER_CLICK)], -1).cumsum(0)
    verdicts = list(map(verdict_of, looks))
    return "better" in verdicts or "worse" in verdicts, looks[verdicts.index("same"), ..., 0].sum()


def run(data, scratch):
    rows = [["Users", "Share", "Pareto index", "False verdict", "Unclustered"]]
    rows[0] += ["Interval covers", "Finds +10%", "Finds +25%"]
    for users, share, tail in CASES:
        case = {"users": users, "share": share, "tail": tail}
        equal = [equal_versions(growing_counts(x, **case)) for x in range(EQUAL_TRIALS)]
        found = list(np.mean(equal, axis=0))
        for lift in (0.1, 0.25):
            trials = (growing_counts(x, lift=lift, **case) for x in range(LIFTED_TRIALS))
            found.append(np.mean([first_verdict(x) == "better" for x in trials]))
        rows.append([f"{users:,}", share, tail, *(f"{x:.1%}" for x in found)])
    show(*rows)
    is_false, lists = np.transpose([long_trial(x) for x in range(EQUAL_TRIALS)])
    header = ["False verdict in a long trial", "Median lists until `same`"]
    show(header, [f"{is_false.mean():.1%}", np.median(lists)])
