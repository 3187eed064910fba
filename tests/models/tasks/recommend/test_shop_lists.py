"""The lists of a planted shop: what they hold, why, and how they follow events."""

import random
import time

import numpy as np
import pytest

from app.cli.demo_shop import shop_events, shop_products
from models.insight.compare import challenge, compare
from models.tables.times import DAY
from tests.support.driver import evaluate, table_of
from tests.support.lists import Lists, ids
from tests.support.planted import film_rows, rating_rows

PRODUCTS = shop_products()
EVENTS = shop_events(PRODUCTS, random.Random(0))
CATEGORY = {x["item"]: x["category"] for x in PRODUCTS}
FEW = sorted(EVENTS[:300], key=lambda x: x["time"])


@pytest.fixture(scope="module")
def trained():
    items = [*PRODUCTS, PRODUCTS[0] | {"item": "decaf", "title": "Decaf beans"}]
    return Lists().train(EVENTS, items=items, time="time", basket="basket")


@pytest.fixture
def shop(trained):
    return trained.copy()


def category(item):
    return CATEGORY.get(item, "Coffee")


def test_a_reason_names_only_an_item_with_a_true_link(shop):
    named = 0
    for user in range(1, 100):
        for entry in shop.personal(user, explain=True).items:
            kind, cause = entry["reason"].values()
            assert (kind == "viewed") == (entry["item"] in shop.amounts(user))
            if cause:
                assert (category(cause), cause in shop.amounts(user)) == (
                    category(entry["item"]),
                    True,
                )
                named += 1
    assert named > 250


@pytest.mark.parametrize("kind", ["similar", "together"])
@pytest.mark.parametrize("asked", [["p0"], ["p0", "p6"]])
def test_related_lists_mark_their_filler(shop, kind, asked):
    listing = getattr(shop, kind)(*asked, n=100, explain=True)
    assert (listing.source, len(listing.items)) == (kind, 37 - len(asked))
    linked = [x for x in listing.items if x["score"]]
    assert len(linked) >= 3 * len(asked)
    assert {x["reason"]["item"] for x in linked} == {*asked}
    assert all(category(x["item"]) == category(x["reason"]["item"]) for x in linked)
    assert {x["reason"]["kind"] for x in listing.items[len(linked) :]} == {"popular"}


def test_chance_links_few_items():
    draws = np.random.default_rng(0).integers(0, 150, (400, 25))
    rows = [{"user": user, "item": f"i{x}"} for user, own in enumerate(draws) for x in own]
    shop = Lists().train(rows, split={"test": 0, "validation": 0, "folds": 0})
    for kind in (shop.similar, shop.together, shop.personal):
        asked = range(20) if kind == shop.personal else [f"i{i}" for i in range(20)]
        entries = [x for one in asked for x in kind(one, explain=True).items]
        assert np.mean([bool(x["reason"]["item"]) for x in entries]) < 0.2


def test_an_item_that_nobody_chose(shop):
    for kind in (shop.similar, shop.together):
        listing = kind("decaf", n=1, explain=True)
        assert (listing.source, ids(listing)) == ("attributes", ["p0"])
        assert listing.items[0]["reason"] == {"kind": "alike", "item": "decaf"}
    shop.patch(bare={})
    assert shop.similar("bare").source == "popular"


def test_trending_is_of_the_last_days(shop):
    assert category(ids(shop.popular(7))[0]) == "Camping"
    entries = shop.popular(0.5, n=100, explain=True).items
    assert [x["reason"]["kind"] for x in (entries[0], entries[-1])] == ["trending", "popular"]


def check_that_a_hit_rises(shop, users, **event):
    shop.patch(hit={})
    for user in users[:195]:
        shop.tell(user, "hit", **event)
    shop.follow()
    assert ids(shop.popular(7))[0] == ids(shop.popular())[0] == "hit"
    for user in (*users[195:], "stranger"):
        assert "hit" in ids(shop.personal(user, n=5, exclude=[*shop.amounts(user)]))
    assert shop.personal("stranger", explain=True).items[0]["reason"]["kind"] == "trending"


def test_a_new_item_rises_among_events(shop):
    check_that_a_hit_rises(shop, range(1, 201), type="purchase")


@pytest.mark.parametrize("rating", ["rating", None])
@pytest.mark.parametrize("family", ["collaborative", "content"])
def test_a_new_item_rises_among_films(family, rating):
    fields = {"params": {"epochs": 1}, "refit": False} if family == "content" else {}
    shop = Lists().train(rating_rows(), family=family, items=film_rows(), rating=rating, **fields)
    check_that_a_hit_rises(shop, [f"u{i}" for i in range(199, -1, -1)], value=rating and 5)


def test_an_old_upload_stays_useful_after_a_few_live_events(shop):
    old = [
        x | {"time": 1.3e9 + i * 3600}
        for i, x in enumerate(sorted(EVENTS, key=lambda x: x["time"]))
    ]
    for user in range(5):
        shop.tell(user, "p35", type="purchase")
    shop.train(old, time="time", params={"blend": {"together": 1, "last_month": 0.2}})
    assert ids(shop.popular(7))[0] == "p35"
    assert "p35" not in ids(shop.personal("stranger", n=3))
    shop.tell("new", "p0")
    assert {category(x) for x in ids(shop.personal("new", n=2))} == {"Coffee"}


@pytest.mark.parametrize(
    "change",
    [
        lambda i: {"event": "view"},
        lambda i: {"user": i % 9, "item": f"p{i % 9}", "event": "purchase"},
        lambda i: {"user": 1},
        lambda i: {"item": "p0"},
        lambda i: {"time": "2024-01-01T00:00:00"},
        lambda i: {"time": i},
    ],
    ids=["views", "repeats", "one user", "one item", "one moment", "ranks"],
)
def test_an_odd_log_gives_lists(change):
    rows = [row | change(i) for i, row in enumerate(FEW[:120])]
    for column in ("time", None):
        shop, (user, item, *_) = Lists().train(rows, time=column), rows[0].values()
        lists = shop.personal(user, seen="include", explain=True), shop.popular(7, explain=True)
        lists += shop.similar(item, explain=True), shop.together(item, explain=True)
        assert lists[0].items
        assert np.isfinite([x["score"] for listing in lists for x in listing.items]).all()
        assert evaluate(shop.trained, table_of(rows)).rows


@pytest.mark.parametrize(("unit", "odd"), [(1_000, None), (1, 4e9), (1, 0)])
def test_odd_times_leave_the_last_week_whole(unit, odd):
    start = int(time.time()) - 100 * DAY
    rows = [{"user": i, "item": f"p{i // 10}", "time": (start + i * DAY) * unit} for i in range(25)]
    rows += [rows[0] | {"time": odd}] * (odd is not None)
    shop = Lists().train(rows, time="time")
    assert (ids(shop.popular(4.5))[0], round(shop.popular(4.5).items[0]["score"])) == ("p2", 5)
    assert any("in the future" in x for x in shop.report["warnings"]) == bool(odd)


def test_versions_of_an_event_log_are_compared_on_later_events(trained):
    ordered = sorted(EVENTS, key=lambda x: x["time"])
    early = Lists().train(ordered[:60], time="time", split={"folds": 2}).trained
    assert early.report.cross_validation.folds == 2
    comparison, lost = challenge(early.artifact, trained.trained)
    assert (comparison.metric, lost) == ("ndcg_at_10", None)
    others = table_of([x | {"user": x["user"] + 1_000} for x in FEW])
    assert compare(early.artifact, trained.trained.artifact, others).rows
    assert evaluate(trained.trained, others).metrics["ndcg_at_10"] > 0
