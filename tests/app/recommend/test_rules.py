"""Merchandising rules, and what a page can and cannot do about them."""

import pytest

from tests.support.harness import ok, refused
from tests.support.planted import film_rows
from tests.support.shop import Shop, as_token, genre

LISTS = [
    {"user": "u1"},
    {"user": "u1", "order": "rating"},
    {"path": "popular", "days": 7},
    {"path": "similar", "item": "f1"},
    {"path": "together", "item": ["f1", "f2"]},
]


@pytest.fixture(scope="module")
def shop(client):
    shop = Shop(client).train(refit=False)
    ok(shop.patch(*({"item": f"f{i}", "stock": i % 3, "brand": f"b{i % 4}"} for i in range(60))))
    return shop


def in_stock(items):
    return [x for x in items if int(x[1:]) % 3]


@pytest.mark.parametrize("asked", LISTS)
def test_a_rule_applies_to_every_list(shop, asked):
    plain = shop.items(**asked, n=100)
    last = in_stock(plain)[-1]
    ok(shop.put_rule("home", filters=["Stock:>0"], pins=[{"item": last, "position": 3}]))
    expected = in_stock(plain)[:-1]
    expected.insert(2, last)
    assert shop.pages(**asked, n=2, rules="home") == expected
    entries = ok(shop.get(**asked, rules="home", explain=True))["items"]
    assert [x["item"] for x in entries if x["reason"]["kind"] == "pinned"] == [last]
    assert shop.items(**asked, rules="home", filter="stock:0") == []


def test_boosts_multiply_and_follow_the_catalog(shop):
    def scores(**params):
        return {x["item"]: x["score"] for x in ok(shop.get("popular", n=100, **params))["items"]}

    boosts = [{"filter": "brand:b1", "factor": 3}, {"items": ["f1", "f2"], "factor": 0.5}]
    ok(shop.put_rule("sale", boosts=boosts))
    plain, boosted = scores(), scores(rules="sale")
    factors = [boosted[x] / plain[x] for x in ("f0", "f1", "f2", "f5")]
    assert factors == pytest.approx([1, 1.5, 0.5, 3])
    assert list(boosted.values()) == sorted(boosted.values(), reverse=True)
    ok(shop.patch({"item": "f0", "brand": "b1"}))
    assert scores(rules="sale")["f0"] == pytest.approx(3 * plain["f0"])
    ok(shop.patch({"item": "f0", "brand": "b0"}))


def test_pins_respect_what_a_list_leaves_out(shop):
    rated = shop.items("history", user="u2")[0]
    hidden, dismissed, excluded, filtered, fine = shop.items(user="u2", n=100)[-5:]
    items = [rated, hidden, dismissed, excluded, filtered, fine]
    pins = [{"item": x, "position": i} for i, x in enumerate(items, 1)]
    ok(shop.put_rule("pins", pins=pins, filters=[f"year:!{1960 + int(filtered[1:])}"]))
    ok(shop.tell("u2", dismissed, dismissed=True))
    ok(shop.patch({"item": hidden, "hidden": True}))
    listed = shop.items(user="u2", rules="pins", exclude=excluded, n=100)
    assert (listed[5], set(listed) & set(items)) == (fine, {fine})
    again = shop.items(user="u2", rules="pins", seen="only", n=100)
    assert (again[0], set(again) & set(items)) == (rated, {rated})
    ok(shop.patch({"item": hidden, "hidden": False}))


def test_diverse_pages_repeat_and_skip_nothing(shop):
    limit = {"attribute": "brand", "at_most": 2, "window": 6}
    ok(shop.put_rule("mixed", diversity=[limit], pins=[{"item": "f3", "position": 9}]))
    asked = {"user": "u5", "rules": "mixed", "seen": "include"}
    whole = shop.items(**asked, n=100)
    assert len(set(whole)) == 60
    assert set(map(genre, shop.items(user="u5", seen="include", n=6))) == {1}
    for start in range(30):
        brands = list(map(genre, whole[start : start + 6]))
        assert max(map(brands.count, brands)) <= 2

    def dismiss(listed):
        ok(shop.tell("u5", listed[-1], dismissed=True))

    assert shop.pages(between=dismiss, **asked, n=7) == whole


@pytest.mark.parametrize(
    ("rule", "code", "mention"),
    [
        ({"filters": ["stock"]}, "invalid_request", "stock:>0"),
        ({"filters": ["stock:=>0"]}, "invalid_request", "stock:=>0"),
        ({"filters": ["stock:!>few"]}, "invalid_request", "few"),
        ({"filters": ["stok:>0"]}, "unknown_attribute", "stok"),
        ({"filter": ["stock:>0"]}, "invalid_request", "filter"),
        ({"boosts": [{"factor": 2}]}, "invalid_request", "`filter` or `items`"),
        ({"boosts": [{"items": ["f1"], "factor": 0}]}, "invalid_request", "factor"),
        ({"boosts": [{"items": ["nope"], "factor": 2}]}, "unknown_item", "nope"),
        ({"pins": [{"item": "nope", "position": 1}]}, "unknown_item", "nope"),
        ({"pins": [{"item": x, "position": 1} for x in ("f1", "f2")]}, "invalid_request", "two"),
        ({"diversity": [{"attribute": "brand", "at_most": 10}]}, "invalid_request", "window"),
        ({"diversity": [{"attribute": "colour", "at_most": 1}]}, "unknown_attribute", "colour"),
        ({"boosts": [{"items": ["f1"] * 1000, "factor": 2}] * 20}, "rule_too_large", "limit"),
    ],
)
def test_a_bad_rule_is_refused_with_the_cause(shop, rule, code, mention):
    refused(shop.put_rule("bad", **rule), 422, code, mention)
    refused(shop.get(rules="bad"), 404, "rule_not_found", "bad")


def test_a_page_cannot_lift_a_rule(client, connect):
    shop = Shop(client).train()
    ok(client.patch(shop.base, json={"public_fields": ["title"]}))
    ok(shop.put_rule("default", filters=["year:>=1970"], pins=[{"item": "f30", "position": 1}]))
    ok(shop.put_rule("bound", filters=["year:<2000"], pins=[{"item": "f31", "position": 1}]))
    pins = [{"item": x, "position": i} for i, x in enumerate(["f32", "f0", "f59"], 1)]
    ok(shop.put_rule("open", pins=pins))

    def seen_by(caller, **params):
        numbers = [int(x[1:]) for x in caller.items("popular", n=100, **params)]
        return numbers[0], min(numbers), max(numbers)

    free, bound = as_token(shop, connect), as_token(shop, connect, rules="bound")
    assert seen_by(shop) == seen_by(free) == (30, 10, 59)
    assert seen_by(shop, rules="open") == (32, 0, 59)
    assert seen_by(free, rules="open") == (32, 10, 59)
    assert seen_by(bound) == seen_by(bound, rules="open") == (31, 10, 39)
    assert seen_by(bound, rules="default") == (31, 10, 39)
    assert bound.items("popular", rules="open")[:2] == ["f31", "f32"]
    assert ok(bound.post("recommendations", candidates=["f0", "f59"]))["items"] == []
    rated = shop.items("history", user="u1", n=100)
    recent = [x for x in rated if int(x[1:]) >= 10]
    assert shop.items("history", user="u1", n=100, rules="default") == recent != rated

    refused(free.put_rule("default"), 403, "token_not_allowed")
    refused(free.get("rules/default"), 403, "token_not_allowed")
    refused(shop.post("tokens", rules="absent"), 404, "rule_not_found")
    ok(client.delete(f"{shop.base}/rules/bound"), 204)
    refused(bound.get(rules="open"), 404, "rule_not_found", "bound")


def test_rules_outlive_versions_and_a_lost_attribute_fails_safe(api, connect):
    shop = Shop(api).train()
    soft = {
        "boosts": [{"filter": "margin:>2", "factor": 9}],
        "diversity": [{"attribute": "margin", "at_most": 1}],
    }
    stored = ok(shop.put_rule("strict", filters=["margin:!0"]))
    ok(shop.put_rule("soft", **soft))
    ok(shop.put_rule("kept", filters=["year:1961"]))
    assert ok(shop.get("rules/strict")) == stored
    first = ok(shop.get("rules", limit=2))
    rest = ok(shop.get("rules", cursor=first["next"]))
    assert [x["name"] for x in first["items"] + rest["items"]] == ["kept", "soft", "strict"]

    films = [{"item": x["item"], "year": x["year"]} for x in film_rows()]
    shop.train(items=api.upload(films)["id"])
    live = f"{shop.base}/aliases/live"
    refused(api.put(live, json={"version": 2}), 409, "breaking_change", "'margin'", "'strict'")
    ok(api.put(live, json={"version": 2, "force": True}))
    assert shop.items(rules="kept") == ["f1"]
    assert shop.items(rules="soft") == shop.items()
    assert "margin" in ok(shop.get("rules/soft"))["warnings"][0]
    refused(shop.get(rules="strict"), 409, "rule_unusable", "margin")
    refused(answer := as_token(shop, connect).get(rules="strict"), 409, "rule_unusable")
    assert "margin" not in answer.text

    ok(api.delete(f"{shop.base}/rules/kept"), 204)
    refused(api.delete(f"{shop.base}/rules/kept"), 404, "rule_not_found")
    for number in range(98):
        ok(shop.put_rule(f"r{number}"))
    refused(shop.put_rule("more"), 409, "too_many_rules")
    ok(shop.put_rule("strict"))
    ok(api.delete(shop.base), 204)
