"""The recommenders' counting kernels, against plain Python."""

from collections import Counter
from math import log2, nan

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from models.kernels.events import CONVERSION, RATING, RETURN, VIEW, fold
from models.kernels.neighbours import nearest_items
from models.tasks.recommend.history import Events

HALF_LIFE = 10.0


def plain_fold(events, is_rated, adds_amounts):
    """Yields each item's number, last event, value, liking and facts."""
    fades = [0.5 ** min(x / HALF_LIFE, 2) for x in np.diff(events.times)]

    def total(rows, term):
        return sum(float(term(x)) for x in rows)

    def strength(row):
        return events.weights[row] * (events.amounts[row] if adds_amounts else 1)

    def faded(row):
        return events.weights[row] * np.prod(fades[row:])

    for item in sorted(set(events.items)):
        rows = np.flatnonzero(events.items == item)
        views, buys, returns, ratings = (
            rows[events.roles[rows] == x] for x in (VIEW, CONVERSION, RETURN, RATING)
        )
        bought, returned = events.amounts[buys].sum(), events.amounts[returns].sum()
        kept = max(bought - returned, 0) / (bought or 1) if returned else 1
        viewed, is_consumed = total(views, strength), bool(len(ratings) or (len(buys) and kept))
        if not is_consumed and (returned or not viewed):
            continue
        like, occasions = (
            log2(1 + total(buys, strength) * kept + viewed),
            events.weights[buys].sum(),
        )
        counted, value = buys, nan if is_rated else bought * kept
        if len(ratings):
            like, value, kept, occasions = (
                events.weights[ratings[-1]],
                events.amounts[ratings[-1]],
                1,
                1,
            )
            counted = [ratings[-1], *buys[buys > ratings[-1]]]
        lately = total(counted, faded) * kept + total(views, faded)
        latest = [x for x in (*counted[-1:], *views) if events.weights[x]]
        recent = max((0.8 ** (len(fades) - x) for x in latest), default=0)
        facts = occasions * kept, viewed, lately * (like > 0), recent * (like > 0)
        yield (
            item,
            rows[-1],
            value,
            min(like, 1) if is_rated else like,
            *facts,
            is_consumed,
            returned > 0,
        )


@given(st.integers(0, 2**31), st.booleans(), st.booleans())
def test_fold(seed, is_rated, adds_amounts):
    random, users = np.random.default_rng(seed), []
    for size in random.integers(0, 20, 3):
        drawn = [random.choice(x, size) for x in (5, 3 + is_rated, [0, 0.2, 1], [0, 1, 3])]
        times = np.cumsum(random.choice([0, 5, 100], size))
        users.append(Events.of([(*x, 0) for x in zip(*drawn, times, strict=True)]))
    starts = np.cumsum([0, *(len(x.items) for x in users)])
    ends, *pairs, facts = fold(starts, *Events.join(users)[:5], is_rated, adds_amounts, HALF_LIFE)
    for user, events in enumerate(users):
        found = np.vstack([*pairs, facts]).T[ends[user] : ends[user + 1]]
        found[:, 1] -= starts[user]
        expected = np.array([*plain_fold(events, is_rated, adds_amounts)]).reshape(-1, 10)
        assert found == approx(expected, abs=1e-5, nan_ok=True)


@given(st.integers(0, 2**31))
def test_nearest_items(seed):
    random, size, width = np.random.default_rng(seed), 7, 3
    items, groups = random.integers(0, [[size], [4]], (2, 25), np.int32)
    groups.sort()
    weights, norms, after, before = (random.random(x, np.float32) + 1 for x in (25, size, 4, 2))
    by_item = np.argsort(items).astype(np.int32)
    item_starts = np.searchsorted(items[by_item], np.arange(size + 1)).astype(np.int32)
    starts = np.arange(size + 1, dtype=np.int32) * width
    neighbours, cosines = np.zeros(starts[-1], np.int32), np.zeros(starts[-1], np.float32)
    log = items, groups, weights, by_item, item_starts
    nearest_items(*log, after, before, norms, starts, neighbours, cosines)

    fades = dict(zip((-1, -2, 1, 2, 3, 4), (*before, *after), strict=True))
    expected = [Counter() for _ in range(size)]
    for i, j in np.argwhere((groups == groups[:, None]) & (items != items[:, None])):
        fade = fades.get(j - i, 0) / norms[items[i]] / norms[items[j]]
        expected[items[i]][items[j]] += weights[i] * fade
    rows = zip(expected, neighbours.reshape(-1, width), cosines.reshape(-1, width), strict=True)
    for counted, others, found in rows:
        best = sorted([*counted.values(), *[0] * width], reverse=True)[:width]
        assert found == approx(best, rel=1e-4)
        assert [counted[x] for x in others[found > 0]] == approx(found[found > 0], rel=1e-4)
