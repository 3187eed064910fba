"""List ids, feedback that names them, and a canary from its start to its verdict."""

import pytest

from tests.support.harness import eventually, ok, refused
from tests.support.shop import Shop


def performance(shop, **params):
    return ok(shop.get("performance", **params))


def counts(figures):
    return figures["lists"], figures["clicks"], figures["conversions"]


def row_for(user, answer, **fields):
    row = {"user": user, "item": answer["items"][0]["item"], "list": answer["list"]}
    return row | (fields or {"rating": 5})


@pytest.fixture
def shop(api):
    return Shop(api).train(refit=False)


def test_feedback_is_credited_to_its_list(shop):
    (unused,) = performance(shop)["versions"]
    assert (counts(unused), unused["metrics"]["click_rate"]) == ((0, 0, 0), None)
    first, again = ok(shop.get(user="u1", n=3)), ok(shop.get(user="u1", n=3))
    assert first["list"] != again["list"]
    assert first | {"list": ""} == again | {"list": ""}
    later = ok(shop.get(user="u1", n=3, cursor=first["next"]))
    shared = ok(shop.get("popular"))
    ok(shop.get("similar", item="f1"))

    rows = [row_for("u1", first), row_for("u1", later), row_for("u1", again, rating=1)]
    rows += [row_for("u2", shared), row_for("u3", shared)]
    assert ok(shop.post("feedback", rows=rows))["warnings"] == []
    rows = [row_for("u4", again), row_for("u1", again | {"list": "x"})]
    rows += [row_for("u1", later | {"list": again["list"]})]
    warnings = ok(shop.post("feedback", rows=rows))["warnings"]
    assert [x[:5] for x in warnings] == ["Row 1", "Row 2", "Row 3"]
    assert rows[0]["item"] in shop.items("history", user="u4", n=100)

    found = performance(shop, by="kind")
    ((version,), (period,)) = found["versions"], found["periods"]
    assert (counts(version), counts(period)) == ((5, 2, 2), (5, 2, 2))
    assert {x["value"]: counts(x) for x in version["groups"]} == {
        "recommendations": (2, 1, 1),
        "popular": (1, 1, 1),
        "similar": (1, 0, 0),
        "history": (1, 0, 0),
    }
    refused(shop.get("performance", by="region"), 422, "unknown_column", "kind")

    retried = [row_for("u1", first, rating=5, id="once")]
    ok(shop.post("feedback", rows=retried))
    for page in (first, later):
        item = page["items"][0]["item"]
        ok(shop.api.delete(f"{shop.base}/feedback", params={"user": "u1", "item": item}), 204)
    assert ok(shop.post("feedback", rows=retried))["duplicates"] == 1
    assert counts(performance(shop)["versions"][0]) == (5, 2, 1)


def test_a_model_without_a_version_counts_purchases_and_returns(client):
    shop = Shop(client)
    assert client.put(shop.base, json={"task": "recommendation"}).is_success
    ok(shop.patch({"item": "a"}, {"item": "b"}))
    answer = ok(shop.get(user="u"))
    steps = [({"event": "view"}, 0), ({"event": "purchase", "quantity": 2}, 1)]
    for fields, conversions in [*steps, ({"event": "purchase", "quantity": -2}, 0)]:
        ok(shop.post("feedback", rows=[row_for("u", answer, **fields)]))
        (found,) = performance(shop)["versions"]
        assert (found["version"], counts(found)) == (None, (1, 1, conversions))


def test_a_canary_ends_in_a_verdict(shared_server, connect):
    server = shared_server("sqlite")
    shop = Shop(api := server.client).train(refit=False).train(refit=False)
    live = f"{shop.base}/aliases/live"
    ok(shop.get(user="before"))
    ok(api.put(live, json={"version": 1, "canary": {"version": 2, "share": 0.5}}))
    (trial,) = performance(shop)["comparisons"]
    assert (trial["verdict"], "A verdict needs" in trial["detail"]) == ("undecided", True)

    page = Shop(connect(api.base_url, ok(shop.post("tokens", user="page"))["token"]), shop.model)
    served = [("page", ok(page.get("popular")))]
    assert ok(page.post("feedback", rows=[row_for(*served[0])]))["warnings"] == []
    # Another process, which writes what it has counted as it stops.
    with server.second_api() as other:
        elsewhere = Shop(other.client, shop.model)
        served += [(x, ok(elsewhere.get(user=x, n=1))) for x in map(str, range(300))]
    ok(api.put(live, json={"version": 1, "canary": {"version": 2, "share": 0.6}}))
    served += [(x, ok(shop.get(user=x, n=1))) for x in map(str, range(20))]
    named = [("named", ok(shop.get(user="named", version=2))) for _ in range(5)]
    liked = [x for i, x in enumerate(served) if i % (2 if x[1]["version"] == 1 else 15) == 0]
    ok(shop.post("feedback", rows=[row_for(*x) for x in liked + named]))

    found = performance(shop)
    (trial,), canary = found["comparisons"], found["versions"][0]
    routed = sum(answer["version"] == 2 for _, answer in served)
    assert (trial["verdict"], trial["rows"], canary["lists"]) == ("worse", routed, routed + 5)
    low, high = trial["figures"]["interval"]
    assert low < trial["figures"]["difference"] < high < 0
    low, high = canary["intervals"]["click_rate"]
    assert low < canary["metrics"]["click_rate"] == canary["clicks"] / canary["lists"] < high

    def alerts():
        return ok(api.get("/v1/alerts", params={"model": shop.model, "state": "open"}))["items"]

    assert [(x["kind"], x["version"]) for x in eventually(alerts)] == [("canary_worse", 2)]
    ok(api.post(f"{live}/rollback"))
    assert (performance(shop)["comparisons"], ok(page.get())["version"]) == ([], 1)
    ok(api.put(live, json={"version": 1, "canary": {"version": 2, "share": 0.5}}))
    assert performance(shop)["comparisons"][0]["rows"] == 0
    ok(api.put(live, json={"version": 2}))
    assert ok(page.get())["version"] == 2
    eventually(lambda: not alerts())
    ok(api.delete(f"{shop.base}/versions/1"), 204)
    assert [x["version"] for x in performance(shop)["versions"]] == [2, 1]
