"""A catalog's attributes, its masks, and the items that go with a new table."""

import random

import numpy as np
import polars as pl
import pytest

from models import artifact
from models.errors import InputError
from models.tables.table import Table
from models.tasks.recommend.catalog import read_attributes
from models.tasks.recommend.delisted import LISTED, ItemsTable, find_gone
from models.tasks.recommend.empty import empty_recommender
from models.tasks.recommend.events import Event, FeedbackUpdates
from models.tasks.recommend.requests import RecommendRequest

COLUMNS = {
    "item": ["a", "b", None, "c"],
    "price": ["1.299,50", "7,25", "1", "NA"],
    "stock": [3, None, 9, 3],
    "sale": ["yes", "no", "no", "yes"],
    "since": ["31/01/2024", "01/02/2024", None, None],
    "tags": ["x|y", " y", "z", "y"],
    "brand_id": [7, 8, 9, 9],
}
TABLE = Table.infer(pl.DataFrame(COLUMNS))


def trained(patches=None):
    known = {}
    table = read_attributes(RecommendRequest(params=None), "item", TABLE, known, patches or {})
    state = {"items": list(known), "item_attributes": table.state}
    return empty_recommender(artifact.unpack(artifact.pack(state)))


def records(recommender):
    return {x: recommender.attributes.record(i) for x, i in recommender.items.items()}


def test_columns_are_read_as_the_table_gives_its_rows():
    assert records(trained()) == {item: x for x in TABLE.records() if (item := x.pop("item"))}
    distinct, codes = trained().attributes.column("stock")
    assert (distinct, codes.tolist()) == ([None, 3], [1, 0, 1])


@pytest.mark.parametrize(
    ("name", "sent", "read"),
    [
        ("price", ["19.99", "€5", "1.299,00", 4], [19.99, 5, 1299, 4]),
        ("sale", ["No", 1, "true"], [False, True, True]),
        ("since", ["03/04/2024", "2024-04-03 10:00"], ["2024-04-03", "2024-04-03T10:00:00"]),
        ("tags", ["19.99", 5], ["19.99", "5"]),
        ("brand_id", ["007", "12", "A1"], ["007", 12, "A1"]),
        ("new", ["19.99", "5"], [19.99, 5]),
        ("new", ["007", "12"], ["007", "12"]),
        ("new", ["1984", "Dune"], ["1984", "Dune"]),
        ("new", ["true", "false"], [True, False]),
        ("new", ["3 April 2024"], ["2024-04-03"]),
        ("zip", ["98115"], ["98115"]),
    ],
)
def test_a_patch_is_read_by_its_attributes_type(name, sent, read):
    recommender, patches = trained(), {f"i{i}": {name: x} for i, x in enumerate(sent)}
    # As sent now, and as an earlier release stored it.
    for stored in (recommender.attributes.typed(patches), patches):
        for served in (recommender.with_catalog(stored), trained(stored)):
            found = [records(served)[item][name] for item in patches]
            assert [(type(x), x) for x in found] == [(type(x), x) for x in read]


def test_a_word_is_refused_while_an_attribute_has_numbers():
    priced = empty_recommender().with_catalog({"a": {"price": "19.99"}})
    with pytest.raises(InputError, match="'cheap' is not a number"):
        priced.attributes.typed({"b": {"Price": "cheap"}})
    released = priced.with_catalog({"a": {"price": None}})
    assert released.attributes.typed({"b": {"price": "cheap"}}) == {"b": {"price": "cheap"}}


@pytest.mark.parametrize("seed", range(5))
def test_patch_by_patch_equals_the_table_under_the_last_patches(seed):
    draw = random.Random(seed)
    choices = {"stock": [0, 3, 8, "", None], "tags": ["x", "y|z", None], "hidden": [True, None]}
    rules = {
        (): lambda x: True,
        (("stock", ">0"),): lambda x: (x["stock"] or 0) > 0,
        (("tags", "!y"), ("stock", "3|8")): lambda x: (
            "y" not in (x["tags"] or "") and x["stock"] in (3, 8)
        ),
    }
    table, served, stored = records(trained()), trained(), {}
    for _ in range(60):
        item, name = draw.choice("abcdef"), draw.choice(list(choices))
        stored[item] = stored.get(item, {}) | {name: draw.choice(choices[name])}
        earlier, before = served, records(served)
        served = served.with_catalog({item: stored[item]})
        assert records(earlier) == before
        if draw.random() < 0.1:
            served = trained(stored)
        wanted = [
            dict.fromkeys(choices)
            | table.get(x, {})
            | {k: None if v == "" else v for k, v in stored.get(x, {}).items() if v is not None}
            for x in served.item_ids
        ]
        for filters, passes in rules.items():
            assert served.visible(filters).tolist() == [
                passes(x) and not x["hidden"] for x in wanted
            ]


def test_a_patch_shares_what_it_leaves_alone_and_old_values_are_dropped():
    before, in_stock = trained(), (("stock", ">0"),)
    mask, after = before.visible(in_stock), before.with_catalog({"a": {"stock": 2}})
    assert after.visible(in_stock) is mask
    assert after.items is before.items
    assert after.attributes.column("tags")[1] is before.attributes.column("tags")[1]
    for stock in range(2_100):
        after = after.with_catalog({"a": {"stock": stock}})
    assert len(after.attributes.column("stock")[0]) < 1_100
    assert records(after.with_catalog({"a": {"stock": None}})) == records(before)


@pytest.mark.parametrize(
    ("table", "gone", "warning"),
    [
        ("abcdefgh", {"dropped", "ended", "early", "returned"}, "4 item(s)"),
        ("ab", {"dropped"}, "partial"),
        ("", set(), "other ids"),
    ],
)
def test_which_items_go(table, gone, warning):
    ids = [*"abcdefgh", "dropped", "ended", "early", "returned", "late", "patched"]
    events = [Event("rating", x, received=9) for x in ("late", "dropped")]
    events += [Event("rating", "early", received=1)]
    events += [Event("rating", "returned", quantity=-1, received=9)]
    updates = FeedbackUpdates({"u": events}, {"patched": {}, "dropped": {}})
    found, warnings = find_gone(
        ids, np.ones(len(ids)), ItemsTable(set(table), 5), {"dropped"}, updates
    )
    assert {x for x, state in zip(ids, found["gone"], strict=True) if state != LISTED} == gone
    assert warning in warnings[0]
