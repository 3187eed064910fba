"""Buy again, trending, carts and reasons, and the job that writes lists for everyone."""

import io
from collections import defaultdict

import polars as pl
import pytest

from tests.support.harness import ok, refused
from tests.support.planted import line_rows, rating_rows
from tests.support.shop import Shop, as_token, genre


@pytest.fixture(scope="module")
def shop(client):
    shop = Shop(client).train(refit=False)
    ok(client.patch(shop.base, json={"public_fields": ["title"]}))
    return shop


def listed(response):
    return [x["item"] for x in ok(response)["items"]]


def test_seen(shop, connect):
    rated = {row["item"] for row in rating_rows() if row["user"] == "u1"}
    everything = shop.items(user="u1", n=100, seen="include")
    assert len(everything) == 60
    assert shop.items(user="u1", n=100) == [x for x in everything if x not in rated]
    again = [x for x in everything if x in rated]
    assert shop.pages(user="u1", n=3, seen="only") == again
    assert as_token(shop, connect, user="u1").items(n=100, seen="only") == again
    assert shop.items(user="stranger", seen="only") == shop.items(seen="only") == []

    new = shop.items(user="u1")[0]
    for seen, expected in (("only", {again[0]}), ("exclude", {new}), (None, {again[0], new})):
        body = {"user": "u1", "candidates": [new, again[0], new]} | ({"seen": seen} if seen else {})
        assert sorted(listed(shop.post("recommendations", **body))) == sorted(expected)
    refused(shop.get(seen="some"), 422, "invalid_request", "seen")


def test_a_history_of_events(shop):
    history = [
        {"item": "f1", "event": "View", "time": "2026-03-02"},
        {"item": "f5", "event": "purchase", "quantity": 2, "time": 1_772_400_000},
        {"item": "f9", "event": "purchase", "quantity": -1, "time": "2026-03-04"},
        {"item": "f9", "event": "purchase", "time": "2026-03-03"},
    ]
    assert listed(shop.post("recommendations", history=history, seen="only")) == ["f5"]
    assert {"f1", "f9"} <= set(listed(shop.post("recommendations", history=history, n=100)))
    bad = [{"item": "f1"}, {"item": "f2", "time": "soon"}]
    refused(shop.post("recommendations", history=bad), 422, "invalid_value", "Entry 2", "soon")


def test_feedback_between_the_pages_of_a_history_keeps_their_order(shop):
    body = {"user": "pager", "history": [{"item": "f2"}, {"item": "f6"}]}
    expected = listed(shop.post("recommendations", **body, n=20))
    cursor = ok(shop.post("recommendations", **body))["next"]
    ok(
        shop.post(
            "feedback", rows=[{"user": "pager", "item": x, "rating": 5} for x in expected[:2]]
        )
    )
    assert listed(shop.post("recommendations", **body, cursor=cursor)) == expected[10:]


def test_history_pages(shop):
    own = {row["item"]: row["rating"] for row in rating_rows() if row["user"] == "u3"}
    entries = ok(shop.get("history", user="u3", n=100))["items"]
    assert {x["item"]: x["rating"] for x in entries} == own
    assert [x["rating"] for x in entries] == sorted(own.values(), reverse=True)
    assert shop.pages("history", user="u3", n=2) == [x["item"] for x in entries]


@pytest.mark.parametrize("path", ["similar", "together"])
def test_every_item_of_a_cart_counts(shop, connect, path):
    both = shop.items(path, item=["f1", "f2"], n=100)
    assert len(both) == len(set(both) - {"f1", "f2"}) == 58
    assert {1, 2} <= set(map(genre, both[:15]))
    assert shop.pages(path, item=["f1", "nope", "f2", "f1"], n=25) == both
    assert as_token(shop, connect).items(path, item=["f1", "f2"]) == both[:10]
    assert ok(shop.get(path, item="f1"))["source"] in (path, "similar")
    refused(shop.get(path, item=["nope", "neither"]), 404, "item_not_found", "nope")
    refused(shop.get(path), 422, "invalid_request", "item")


def test_trending_follows_live_events_and_later_pages_do_not(client):
    shop = Shop(client).train()
    before = shop.items("popular", days=7, n=100)

    def buy_the_last(_):
        rows = [{"user": f"fan{i}", "item": before[-1], "rating": 5} for i in range(200)]
        ok(shop.post("feedback", rows=rows))

    assert shop.pages("popular", buy_the_last, days=7, n=25) == before
    assert shop.items("popular", days=7)[0] == before[-1]
    refused(shop.get("popular", days=0), 422, "invalid_request", "days")


def test_reasons(shop, connect):
    assert "reason" not in ok(shop.get(user="u1"))["items"][0]
    top = ok(shop.get("popular", explain=True))["items"][0]
    assert top["reason"] in [{"kind": x, "item": None} for x in ("popular", "trending")]
    body = {"history": [{"item": "f7"}], "explain": True, "fields": ["title"], "n": 1}
    browser = as_token(shop, connect)

    def reason(caller, **more):
        return ok(caller.post("recommendations", **body | more))["items"][0]["reason"]

    assert reason(browser)["kind"] in ("chosen_with", "alike")
    assert reason(browser)["attributes"] == {"title": "Film, part 7"}
    ok(shop.put_rule("recent", filters=["year:>1970"]))
    assert reason(browser, rules="recent").keys() == {"kind", "item"}
    ok(shop.patch({"item": "f7", "hidden": True}))
    assert reason(shop)["item"] == "f7"
    assert [*reason(browser).values()][1:] == [None]
    ok(shop.patch({"item": "f7", "hidden": False}))


def written(shop, **request):
    job = ok(shop.api.post(f"{shop.base}/lists?wait=60", json=request))
    assert job["state"] == "succeeded", job["error"]
    read = pl.read_parquet if request.get("format") == "parquet" else pl.read_csv
    frame = read(io.BytesIO(shop.api.get(job["result"]["url"]).content))
    assert (len(frame), frame.columns) == (job["result"]["rows"], job["result"]["columns"])
    return job, frame


def test_the_job_writes_what_each_user_is_served(api, connect):
    shop = Shop(api).train()
    # Other tests' models have users of these ids too.
    own = connect(api.base_url, api.new_key("admin", models=[shop.model])["key"])
    ok(shop.patch({"item": "f1", "hidden": True}, {"item": "new", "title": "=1+1", "rank": 3}))
    for user in ("u2", "u3"):
        ok(own.delete(f"{shop.base}/users/{user}"))
    fans = ["u3", "u4", *(f"fan{i}" for i in range(20))]
    rows = [{"user": x, "item": "unheard of", "rating": 5} for x in fans]
    ok(shop.post("feedback", rows=[*rows, {"user": "u5", "item": "new", "dismissed": True}]))
    rule = {
        "boosts": [{"filter": "year:>2000", "factor": 2}],
        "pins": [{"item": "new", "position": 2}],
        "diversity": [{"attribute": "genres", "at_most": 2, "window": 4}],
    }
    ok(shop.put_rule("default", **rule))

    options = {"n": 5, "filter": ["year:!1964"], "fields": ["title", "rank"]}
    job, frame = written(shop, **options, format="parquet")
    assert frame.columns == ["user", "rank", "item", "score", "source", "title", "rank_attribute"]
    by_user = defaultdict(list)
    for user, *row in frame.iter_rows():
        by_user[user].append(tuple(row))
    assert by_user.keys() == {f"u{i}" for i in range(80) if i != 2} | set(fans)
    for user, rows in by_user.items():
        served = ok(shop.get(user=user, **options))
        assert rows == [
            (rank, x["item"], x["score"], served["source"], *x["attributes"].values())
            for rank, x in enumerate(served["items"], 1)
        ]

    some, frame = written(shop, users=["u2", "stranger", "u6", "u6"], n=2, fields=["title"])
    assert frame["user"].to_list() == ["stranger", "stranger", "u6", "u6"]
    assert frame["title"][1] == "'=1+1"
    assert some["result"]["warnings"] == ["1 erased user(s) were left out."]
    assert ok(own.delete(f"{shop.base}/users/u6"))["jobs"] == [job["id"], some["id"]]


def test_the_job_with_nothing_to_write_or_a_bad_request(shop, client):
    _, frame = written(shop, users=["stranger"], seen="only")
    assert frame.shape == (0, 5)
    refused(shop.post("lists", rules="absent"), 404, "rule_not_found")
    refused(shop.post("lists", filter=["year"]), 422, "invalid_request", "ATTRIBUTE:VALUE")
    refused(shop.post("lists", version=9), 404, "version_not_found")
    job = ok(client.post(f"{shop.base}/lists?wait=60", json={"fields": ["colour"]}))
    assert job["error"]["code"] == "unknown_attribute"
    other = Shop(client)
    client.train("linear", other.model, rows=line_rows(), target="y")
    refused(other.post("lists"), 409, "not_a_recommender")
