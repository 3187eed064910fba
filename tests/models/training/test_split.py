"""Splitters."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from models.tasks.requests import Split
from models.training.split import Fold, HashHoldout, Holdout, SplitKeys

seeds = st.integers(0, 2**31)


@given(seeds, st.integers(30, 300), st.booleans())
def test_a_split_is_a_stratified_partition_that_keeps_groups_whole(seed, count, grouped):
    random = np.random.default_rng(seed)
    strata, groups = random.geometric(0.6, count), random.integers(0, 25, count)
    parts = Holdout(Split(), seed)(SplitKeys(count, strata, groups if grouped else None))
    sides = [parts.train, parts.validation, parts.test]
    assert sorted(np.concatenate(sides)) == list(range(count))
    if grouped:
        assert sum(len(set(groups[side])) for side in sides) == len(set(groups))
    else:
        for stratum, size in zip(*np.unique(strata, return_counts=True), strict=True):
            assert (strata[parts.train] == stratum).sum() == math.ceil(0.6 * size - 1e-9)


@given(seeds, st.integers(30, 300), st.integers(2, 5), st.booleans())
def test_folds_share_out_the_rows_and_never_see_a_test_row(seed, count, folds, by_time):
    times = np.random.default_rng(seed).permutation(count) if by_time else None
    keys = SplitKeys(count, times=times)
    test = set(Holdout(Split(), seed)(keys).test)
    parts = [Fold(Split(), seed, number, folds)(keys) for number in range(folds)]
    validated = np.concatenate([x.validation for x in parts])
    assert len(set(validated)) == len(validated)
    assert by_time or set(validated) == set(range(count)) - test
    for part in parts:
        assert test.isdisjoint([*part.train, *part.validation])
        assert set(part.train).isdisjoint(part.validation)
        assert not by_time or times[part.train].max() < times[part.validation].min()


@given(seeds)
def test_a_hashed_row_has_one_side_in_any_part_of_the_table(seed):
    digests = np.random.default_rng(seed).integers(2**63, size=500).astype(np.uint64)
    splitter = HashHoldout(Split(), seed)
    whole = splitter(SplitKeys(500, digests=lambda: digests))
    tail = splitter(SplitKeys(10, digests=lambda: digests[490:]))
    assert 240 < len(whole.train) < 360
    assert (tail.train + 490).tolist() == whole.train[whole.train >= 490].tolist()
