"""Patches and tables of items, across retrainings."""

from tests.support.harness import ok, refused
from tests.support.planted import film_rows
from tests.support.shop import Shop

QUICK = {"split": {"folds": 0}, "params": {"factors": 4, "iterations": 2}, "promote": True}


def test_patches_and_dropped_items_across_retrainings(client):
    def train(*without):
        table = client.upload([x for x in film_rows() if x["item"] not in without])["id"]
        return shop.train(items=table, **QUICK).version["warnings"]

    def unlisted():
        return {"added", *(x["item"] for x in film_rows())} - set(shop.items("popular", n=100))

    def margin():
        return ok(shop.get("items/f3"))["attributes"]["margin"]

    shop = Shop(client)
    assert any("1 item(s)" in x and "'f0'" in x for x in train("f0"))
    ok(shop.patch({"item": "f3", "margin": "19.99"}, {"item": "f1", "year": 1}, {"item": "added"}))
    assert (margin(), shop.items(filter="margin:>19")) == (19.99, ["f3"])
    refused(shop.patch({"item": "f3", "margin": "high"}), 422, "invalid_value", "'high'", "margin")
    ok(shop.tell("u1", "f2", rating=5))
    assert unlisted() == {"f0"}

    train("f0", "f1", "f2")
    assert unlisted() == {"f0", "f1", "f2"}
    ok(shop.patch({"item": "f3", "margin": None}, {"item": "f2", "hidden": True}))
    assert (margin(), unlisted()) == (3, {"f0", "f1", "f2"})
    ok(shop.patch({"item": "f2", "hidden": None}))
    assert unlisted() == {"f0", "f1"}
    liked = ok(shop.post("recommendations", history=[{"item": "f1", "rating": 5}]))
    assert liked["source"] == "personal"

    train("f0", "f1", "f2")
    assert (margin(), unlisted()) == (3, {"f0", "f1"})
    ok(shop.patch({"item": "f3", "margin": ""}, {"item": "f1", "year": 1}))
    assert (margin(), unlisted()) == (None, {"f0"})
