"""Pins and diversity across pages, with no service."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from app.recommend.cursors import read_cursor, write_cursor
from models.tasks.recommend.lists import Cursor
from models.tasks.recommend.pages import MOST_AHEAD, Arrangement, Place
from models.tasks.recommend.rules import Diversity
from models.tasks.recommend.scores import Scores


def paged(arrangement, values, count, excludes_listed=False):
    """Each page's place goes through a cursor's text."""
    scores, allowed = Scores("popular", np.array(values, np.float32)), np.ones(len(values), bool)
    listed, place, pinned = [], Place(), list(arrangement.pins.values())
    while place is not None:
        excluded = np.array(pinned + (listed if excludes_listed else []), np.int32)
        page = arrangement.page(scores, allowed, excluded, count, place)
        assert len(page.items) == count or (page.next is None and len(page.items))
        assert page.scores.tolist() == [values[x] for x in page.items]
        listed += page.items.tolist()
        place = page.next and read_cursor(write_cursor(1, 0, Cursor(0, page.next)))[2].place
    return listed


@given(st.data(), st.integers(1, 9), st.integers(1, 3), st.integers(4, 8), st.booleans())
def test_pages_give_one_order_that_has_each_item_once(data, count, at_most, window, excludes):
    tags = st.sets(st.integers(0, 5), max_size=2)
    catalog = data.draw(st.lists(st.tuples(st.integers(-3, 5), tags), min_size=1, max_size=40))
    values, size = [x for x, _ in catalog], len(catalog)
    pinned = data.draw(st.lists(st.integers(0, size - 1), max_size=3, unique=True))
    positions = data.draw(st.sets(st.integers(1, 45), min_size=3, max_size=3))
    pins = dict(zip(sorted(positions), pinned, strict=False))
    limit = Diversity(attribute="tags", at_most=at_most, window=window)
    arrangement = Arrangement(pins, [limit], lambda x: [(0, tag) for tag in catalog[x][1]])

    whole = paged(arrangement, values, 100)
    assert sorted(whole) == list(range(size))
    assert paged(arrangement, values, count, excludes) == whole
    assert all(whole[at - 1] == item for at, item in pins.items() if at <= size - len(pins))
    for at, item in enumerate(whole):
        if item not in pinned:
            coming = [x for p, x in pins.items() if at + 1 < p <= at + window]
            near = whole[max(at + 1 - window, 0) : at] + coming
            counts = Counter(tag for x in near for tag in catalog[x][1])
            left = sorted(set(whole[at:]) - set(pinned), key=lambda x: (-values[x], x))
            fitting = [x for x in left if all(counts[tag] < at_most for tag in catalog[x][1])]
            assert item == (fitting or left)[0]


def test_a_cursor_stays_bounded_where_one_brand_has_all_the_best_items():
    size, limit = 2 * MOST_AHEAD + 400, Diversity(attribute="brand", at_most=1)
    arrangement = Arrangement({}, [limit], lambda x: [(0, 0 if x < 300 else x)])
    listed = paged(arrangement, list(range(size, 0, -1)), 97, excludes_listed=True)
    assert sorted(listed) == list(range(size))
    assert [x for x in listed[:MOST_AHEAD] if x < 300] == listed[:MOST_AHEAD:10]
