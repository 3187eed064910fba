"""Rates and verdicts on simulated users, some of them heavy."""

import numpy as np
import pytest

from models.insight.rates import BUCKETS, compare_rates, find_rates
from tests.support.traffic import CLICK_RATE, first_verdict, growing_counts, verdict_of

SMALL = {"users": 2_000, "lists": 40_000, "looks": 15}


def even(lists, clicks, conversions=0):
    """Counts for one side, with each bucket alike but for chance."""
    chances = np.array([1 - clicks, clicks - conversions, conversions])
    none, clicked, converted = np.random.default_rng(0).multinomial(lists, chances, BUCKETS).T
    return np.stack([none + clicked + converted, clicked + converted, converted], -1)


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_equal_versions_seldom_differ_however_often_one_looks(share):
    trials = [growing_counts(seed, share=share, **SMALL) for seed in range(60)]
    assert sum(first_verdict(x, ("better", "worse")) != "undecided" for x in trials) <= 2
    intervals = (find_rates(x[-1, 0])[1]["click_rate"] for x in trials)
    assert sum(low <= CLICK_RATE <= high for low, high in intervals) >= 53


@pytest.mark.parametrize(("lift", "verdict"), [(0.5, "better"), (-0.4, "worse")])
def test_a_real_difference_is_found(lift, verdict):
    trials = (growing_counts(seed, lift=lift, tail=2.5, **SMALL) for seed in range(20))
    assert [first_verdict(x) for x in trials].count(verdict) >= 18


def test_one_heavy_user_decides_nothing():
    counts = np.array([even(200, 0.05), even(200, 0.05)])
    counts[1, 7] += 5_000, 5_000, 0
    assert verdict_of(counts) == "undecided"
    assert find_rates(counts[1, 7:8])[1] == {}


def test_conversions_outweigh_clicks_and_no_difference_is_a_verdict():
    assert verdict_of(np.array([even(2_000, 0.1, 0.04), even(2_000, 0.2, 0.02)])) == "worse"
    assert verdict_of(np.array([even(20_000, 0.1), even(19_000, 0.1)])) == "same"
    assert verdict_of(np.array([even(20_000, 0.02), even(2, 0)])) == "undecided"


def test_a_larger_share_in_a_better_week_is_no_lift():
    quiet, busy = (even(90_000, 0.05), even(10_000, 0.05)), (even(50_000, 0.1), even(49_000, 0.1))
    counts = np.stack([quiet, busy], 1)
    assert verdict_of(counts.sum(1)) == "better"
    assert compare_rates(counts)["click_rate"][0] == "same"
