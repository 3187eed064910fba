"""A recommender from its first catalog to its first version, which has only feedback."""

from tests.support.harness import eventually, fresh, ok, refused
from tests.support.planted import film_rows, line_rows, rating_rows
from tests.support.shop import Shop, genre

QUICK = {"split": {"folds": 0}, "params": {"factors": 4, "iterations": 2}}


def put(shop, **body):
    return shop.api.put(shop.base, json={"task": "recommendation"} | body)


def test_only_a_recommender_exists_without_a_version(client):
    shop, other = Shop(client), Shop(client)
    refused(put(shop, task="regression"), 422, "invalid_request", "first training")
    refused(put(shop, items="absent"), 404, "dataset_not_found")
    twice = client.upload(film_rows()[:1] * 2)["id"]
    refused(put(shop, items=twice), 422, "duplicate_id")
    refused(client.get(shop.base), 404, "model_not_found")
    refused(client.post(f"/v1/collaborative/{shop.model}/train"), 422, "no_feedback", "PUT")

    made = ok(put(shop, public_fields=["title"]), 201)
    assert (made["versions"], made["aliases"], made["public_fields"]) == ([], {}, ["title"])
    assert ok(put(shop)) == made == ok(client.get(shop.base))
    refused(put(shop, task="regression"), 409, "task_mismatch")
    refused(client.submit("linear", shop.model, rows=line_rows(), target="y"), 409, "task_mismatch")
    refused(client.submit("collaborative", shop.model), 422, "no_feedback")
    assert shop.items() == shop.items("popular") == []

    pair = {"rows": [{"user": "u", "item": "a"}]}
    for answer in (
        shop.post("predict", **pair),
        shop.post("evaluate", **pair),
        shop.post("diagnose"),
        shop.post("aliases/live/rollback"),
        *map(shop.get, ("schema", "drift", "versions/live", "versions/live/export")),
        client.put(f"{shop.base}/aliases/live", json={"version": 1}),
        client.put(f"{shop.base}/schedule", json={"cron": "0 3 * * *"}),
    ):
        refused(answer, 404, "no_version_yet", "train")
    for answer in (shop.get("ping"), client.get(f"/v2/models/{shop.model}/ready")):
        assert answer.status_code == 404
        assert "no version yet" in answer.text
    for path in ("/v1/models", f"{shop.base}/versions", "/metrics"):
        assert client.get(path).status_code == 200

    client.train("linear", other.model, rows=line_rows(), target="y")
    refused(put(other), 409, "task_mismatch")
    ok(client.delete(shop.base), 204)


def test_from_a_catalog_to_a_version_trained_on_feedback(api, connect):
    shop = Shop(api)
    films = [{"sku": row.pop("item")} | row for row in film_rows()]
    first, table = (api.upload(x)["id"] for x in ([*films, films[0] | {"sku": "ended"}], films))
    ok(put(shop, items=first, item="sku", public_fields=["title"]), 201)
    ok(
        shop.patch(
            {"sku": "new", "year": "2030", "price": "19.99"}, {"item": "ended", "year": 2031}
        )
    )
    ok(put(shop, items=table, item="sku"))
    refused(api.delete(f"/v1/datasets/{table}"), 409, "dataset_in_use", shop.model)
    ok(api.delete(f"/v1/datasets/{first}"), 204)
    assert set(shop.items(filter="year:>=2018")) == {"f58", "f59", "new"}
    assert shop.items("popular", filter="price:<20") == ["new"]
    assert len(shop.items("similar", item="f1")) == 10
    factors = {"f0": 0.5, "f8": 2, "f9": 3}
    ok(shop.put_rule("sale", boosts=[{"items": [x], "factor": y} for x, y in factors.items()]))
    boosted = shop.pages(rules="sale", n=25)
    assert (boosted[:2], boosted[-1], len(boosted)) == (["f9", "f8"], "f0", 61)

    page = connect(api.base_url, ok(shop.post("tokens", user="u1"))["token"])
    listed = ok(page.get(f"{shop.base}/recommendations", params={"fields": "title", "n": 40}))
    assert listed["version"] is None
    rest = shop.items(user="u1", cursor=listed["next"], n=40)
    assert len({*rest, *(x["item"] for x in listed["items"])}) == 61

    ok(shop.post("feedback", rows=[*rating_rows(), {"user": "left", "item": "f1", "rating": 2}]))
    assert ok(api.delete(f"{shop.base}/users/left"))["feedback_deleted"] == 1
    plain = [{"user": x["user"], "sku": x["item"]} for x in rating_rows(1)]
    overlooked = api.submit("collaborative", shop.model, rows=plain, item="sku")
    refused(overlooked, 422, "rating_not_named", "stored feedback")
    refused(api.submit("collaborative", shop.model, time="at"), 422, "invalid_request", "`time`")

    version = api.train("collaborative", shop.model, **QUICK)
    assert (version["dataset"], version["request"]["items"]) == (None, table)
    assert [version["feedback"][x] for x in ("kind", "low", "high")] == ["ratings", 1, 5]
    assert ok(api.get(shop.base))["aliases"] == {"live": 1}
    mine = ok(page.get(f"{shop.base}/recommendations", params={"n": 3}))
    assert (mine["version"], {genre(x["item"]) for x in mine["items"]}) == (1, {1})
    assert set(shop.items(filter="year:>=2018")) == {"f58", "f59", "new"}
    assert shop.items("history", user="left") == []
    refused(shop.get(cursor=listed["next"]), 404, "version_not_found", "anew")
    ok(put(shop, items=table))
    refused(put(shop, items=api.upload(films)["id"]), 409, "model_has_versions")
    assert ok(api.delete(f"{shop.base}/users/u2"))["versions"] == [1]


def test_jobs_and_a_schedule_for_versions_without_a_dataset(client):
    shop, nightly = Shop(client), fresh()
    ok(put(shop), 201)
    ok(shop.post("feedback", rows=rating_rows()))
    search = {"params": {"mean_prior": [1, 5]}}
    assert client.train("collaborative", shop.model, **QUICK)["rows"]["learned_from"] > 1_000
    assert client.run(shop.model, "diagnose")["verdict"]
    better = client.train("collaborative", shop.model, promote="if_better", search=search, **QUICK)
    assert len(better["search"]["trials"]) == 2
    # Its trends follow the feedback of the model that imports it, however little that has.
    copy = Shop(client)
    ok(client.post(f"{copy.base}/versions", content=shop.get("versions/1/export").content), 201)
    ok(copy.tell("u1", "fresh", rating=5))
    assert copy.items("popular", n=100).count("fresh") == 1
    later = {"rows": rating_rows(1)}
    assert client.evaluate(shop.model, **later)["rows"] == len(later["rows"])
    assert client.run(shop.model, "compare", versions=[1, 2], **later)["rows"] == len(later["rows"])

    ok(client.put(f"{shop.base}/aliases/live", json={"version": 1}))
    ok(shop.post("feedback", **later))
    ok(client.put(f"{shop.base}/schedule", json={"cron": "* * * * * *", "dataset": nightly}))

    def skipped(word):
        schedule = ok(shop.get("schedule"))
        return word in (schedule["last_skipped"] or "") and schedule

    try:
        run = eventually(lambda: skipped("no new feedback"))["last_run"]
        assert (run["outcome"], run["version"]) == ("live", 3)
        live = ok(shop.get("versions/live"))
        assert live["rows"]["learned_from"] == len(rating_rows()) + len(later["rows"])
        assert (live["dataset"], live["feedback"]["kind"]) == (None, "ratings")
        client.upload(rating_rows(), name=nightly)
        eventually(lambda: skipped("Train once on that upload"))
    finally:
        client.delete(f"{shop.base}/schedule")
