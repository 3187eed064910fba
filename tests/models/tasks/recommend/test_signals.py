"""Each signal gets a weight where later events bear it out, and a large catalog works alike."""

import numpy as np
import pytest

from models.tables.times import DAY
from models.tasks.recommend.candidates import SMALL_CATALOG
from tests.support.driver import columns
from tests.support.lists import Lists, ids

USERS, STEPS, ITEMS = 120, 12, 120
RANKER = {"blend": {"ranker": 1}}


def planted(choose):
    """`choose(random, user, earlier items, share of the time)` gives each next item."""
    random, rows = np.random.default_rng(0), []
    for user in range(USERS):
        own = []
        for share in np.sort(random.random(STEPS)):
            own.append(int(choose(random, user, own, share)))
            rows.append({"user": user, "item": f"i{own[-1]}", "time": 1.6e9 + share * 300 * DAY})
    return rows


def in_order(random, user, own, share):
    return (own[-1] + 1) % ITEMS if own and random.random() < 0.7 else random.integers(ITEMS)


def in_fashion(random, user, own, share):
    return random.integers(8) if share > 0.5 > random.random() else random.integers(8, 40)


def again(random, user, own, share):
    return own[0] if own and random.random() < 0.5 else random.integers(ITEMS)


def by_brand(random, user, own, share):
    return user % 60 + 60 * random.integers(25)


def by_taste(random, user, own, share):
    return random.choice([x for x in range(user % 4, 80, 4) if x not in own])


def fitted(rows, **fields):
    return Lists().train(rows, time="time", refit=False, **fields).report


@pytest.mark.parametrize(
    ("choose", "signals"),
    [
        (in_order, {"sequence"}),
        (in_fashion, {"last_week", "last_month", "age"}),
        (by_brand, {"attributes"}),
    ],
)
def test_a_planted_signal_beats_the_ranker(choose, signals):
    brands = [{"item": f"i{i}", "brand": f"b{i % 60}"} for i in range(1_500)]
    rows, items = planted(choose), brands if choose is by_brand else None
    blended, alone = fitted(rows, items=items), fitted(rows, items=items, params=RANKER)
    assert signals & blended["params"]["blend"].keys()
    assert blended["metrics"]["test"]["ndcg_at_10"] > 1.1 * alone["metrics"]["test"]["ndcg_at_10"]


def test_repeats_beat_the_ranker():
    shop = Lists().train(planted(again), time="time", refit=False)
    blended, alone = shop.report, fitted(planted(again), params=RANKER)
    found = [x["evaluation"]["with_repeats"]["ndcg_at_10"] for x in (blended, alone)]
    assert blended["params"]["blend"]["own.occasions"] > 0
    assert found[0] > 1.5 * found[1]

    for item in ("i5", "i5", "i0", "i5", "i9"):
        shop.tell("new", item, type="purchase")
    shop.tell("new", "i1", type="view")
    listing = shop.personal("new", seen="only", explain=True)
    assert (ids(listing)[0], len(listing.items)) == ("i5", 3)
    assert {x["reason"]["kind"] for x in listing.items} == {"bought_before"}


def test_a_signal_that_says_nothing_gets_next_to_no_weight():
    colors = [{"item": f"i{i}", "color": f"c{i // 8}"} for i in range(80)]
    blend = fitted(planted(by_taste), items=colors)["params"]["blend"]
    for name in ("attributes", "last_week", "last_month"):
        assert abs(blend.get(name, 0)) < 0.25
    # Here all items are about as popular, and so chance alone could favour the rare ones.
    assert sum(blend.get(x, 0) for x in ("popularity", "last_week", "last_month")) > -0.01


def test_a_large_catalog():
    """Item 1234 is on shelf 123, and each user buys from one shelf."""
    random, size = np.random.default_rng(0), SMALL_CATALOG + 1_000
    users = np.repeat(np.arange(2_400), 5)
    log = columns(user=users, item=users % 400 * 10 + random.integers(10, size=len(users)))
    numbers = np.arange(size)
    items = columns(
        item=numbers, shelf=np.char.add("s", (numbers // 10).astype(str)), stock=numbers % 2
    )
    params = {"blend": {"together": 1, "attributes": 2, "ranker": 0.3, "popularity": 0.1}}
    shop = Lists().train(log, items=items, params=params, split={"test": 0.01, "validation": 0.01})

    def shelves(listing):
        return {int(x) // 10 for x in ids(listing)}

    for user in (7, 123, 399):
        listing = shop.personal(user, n=3, explain=True)
        assert shelves(listing) == {user}
        assert {x["reason"]["item"] for x in listing.items} <= shop.amounts(user).keys()
    stocked = shop.personal(123, n=1_000, filters=(("stock", ">0"),))
    assert len({x for x in ids(stocked) if int(x) % 2}) == 1_000
    assert shelves(shop.together("1234", n=3)) == shelves(shop.similar("1234", n=3)) == {123}
    assert shelves(shop.similar("1234", "20005", n=10)) == {123, 2_000}

    shop.patch(fresh={"shelf": "s123"})
    assert "fresh" in ids(shop.personal(123))
    assert shelves(shop.similar("fresh")) == {123}
    for user in range(195):
        shop.tell(user, "hit")
    shop.follow()
    assert "hit" in ids(shop.personal(399))
