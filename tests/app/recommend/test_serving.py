"""Lists, feedback, the catalog, tokens and erasure."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.conftest import on_second_database
from tests.support.harness import eventually, ok, refused
from tests.support.planted import line_rows, rating_rows
from tests.support.shop import Shop, as_token, genre, without_id


@pytest.fixture(
    scope="module", params=["sqlite-collaborative", "postgres-collaborative", "sqlite-content"]
)
def new_shop(request, shared_server):
    database, family = request.param.split("-")
    # From so few ratings, a network also takes a chance likeness of years for a taste.
    params = {"epochs": 4, "item_features": ["genres"]} if family == "content" else {}
    return lambda: Shop(shared_server(database).client).train(family, params=params, refit=False)


@pytest.fixture(scope="module")
def shop(new_shop):
    """Shared, so each test that leaves feedback has users of its own."""
    return new_shop()


def seen_by(user):
    return {row["item"] for row in rating_rows() if row["user"] == user}


def test_lists(shop):
    answer = ok(shop.get(user="u1", n=1000))
    assert (answer["source"], answer["version"], answer["next"]) == ("personal", 1, None)
    assert {x["item"] for x in answer["items"]} == {f"f{i}" for i in range(60)} - seen_by("u1")
    top = answer["items"][0]
    assert genre(top["item"]) == 1
    assert top["rating"] == pytest.approx(shop.rating("u1", top["item"]))
    ratings = [x["rating"] for x in ok(shop.get(user="u1", order="rating"))["items"]]
    assert ratings == pytest.approx(
        sorted((x["rating"] for x in answer["items"]), reverse=True)[:10]
    )

    assert set(shop.items("history", user="u1", n=100)) == seen_by("u1")
    assert ok(shop.get(user="stranger"))["source"] == "popular"
    assert shop.items(user="stranger") == shop.items("popular")
    alike = ok(shop.get("similar", item="f2", n=100))["items"]
    assert (len(alike), {genre(x["item"]) for x in alike[:5]}) == (59, {2})
    assert all(-1 <= x["score"] <= 1 for x in alike)
    refused(shop.get("similar", item="nope"), 404, "item_not_found", "nope")

    liked = [{"item": "f3", "rating": 5}, {"item": "f7"}, {"item": "unknown"}]
    disliked = [{"item": f"f{i}", "rating": 1} for i in (0, 4, 8, 12)]
    visitor = ok(shop.post("recommendations", history=liked + disliked, n=5))
    assert {genre(x["item"]) for x in visitor["items"]} == {3}
    assert ok(shop.post("recommendations", history=disliked))["source"] == "popular"


def test_feedback_changes_the_next_list_and_can_be_undone(shop):
    before = shop.items(user="u1")
    ok(shop.tell("u1", before[0], rating=5))
    ok(shop.tell("u1", before[1], dismissed=True))
    assert not set(before[:2]) & set(shop.items(user="u1", n=100))
    for item in before[:2]:
        ok(shop.api.delete(f"{shop.base}/feedback", params={"user": "u1", "item": item}), 204)
    assert shop.items(user="u1") == before

    ok(
        shop.post(
            "feedback", rows=[{"user": "new", "item": f"f{i}", "rating": 5} for i in (2, 6, 10)]
        )
    )
    assert {genre(item) for item in shop.items(user="new", n=5)} == {2}
    assert shop.rating("new", "f14") > shop.rating("stranger", "f14") + 0.3

    good = {"user": "other", "item": "f1", "rating": 5}
    for rating in (0, 5.5, None):
        refused(
            shop.post("feedback", rows=[good, good | {"rating": rating}]),
            422,
            "rating_off_scale",
            "Row 2",
        )
    assert ok(shop.get(user="other"))["source"] == "popular"


def test_feedback_that_comes_at_once_is_all_kept_and_shows_at_once(api):
    shop = Shop(api).train()

    def rate(number):
        user, rating = f"new{number}", 5 if number % 7 else 99
        assert shop.tell(user, "f1", rating=rating).status_code == (200 if rating == 5 else 422)
        ok(shop.patch({"item": f"added{number}"}))
        return shop.items("history", user=user)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(rate, range(60))) == [["f1"] if i % 7 else [] for i in range(60)]
    ok(shop.patch({"item": "f1", "stock": 10**30}))
    assert ok(shop.get("items/f1"))["attributes"]["stock"] == pytest.approx(1e30)


def test_the_list_runs_out(shop):
    *rest, last, final = shop.items(user="u5", n=100)
    ok(shop.post("feedback", rows=[{"user": "u5", "item": item, "rating": 3} for item in rest]))
    assert set(shop.items(user="u5")) == {last, final}
    ok(
        shop.post(
            "feedback", rows=[{"user": "u5", "item": x, "dismissed": True} for x in (last, final)]
        )
    )
    assert shop.items(user="u5") == []


@pytest.mark.parametrize("user", ["u9", "newcomer"])
def test_feedback_between_pages_skips_and_repeats_nothing(shop, user):
    expected, listed, cursor = shop.items(user=user, n=100), [], ""
    while cursor is not None:
        page = ok(shop.get(user=user, n=7, cursor=cursor))
        listed += [entry["item"] for entry in page["items"]]
        ok(shop.tell(user, listed[-1], rating=5))
        cursor = page["next"]
    assert listed == expected
    refused(shop.get(user=user, cursor="nonsense"), 422, "invalid_cursor")


def test_the_catalog(new_shop):
    shop = new_shop()
    lists = [{"user": "u1"}, {"user": "stranger"}, {"path": "similar", "item": "f1"}]
    tops = {shop.items(**asked)[0] for asked in lists}
    ok(shop.patch(*({"item": item, "hidden": True} for item in tops)))
    for asked in lists:
        assert len(shop.items(**asked)) == 10
        assert not tops & set(shop.items(**asked, n=100))
    ok(shop.patch(*({"item": item, "hidden": False} for item in tops)))

    def numbers(**params):
        return sorted(int(item[1:]) for item in shop.items("popular", n=100, **params))

    assert numbers(filter=["genres:comedy", "genres:Classic"]) == [9, 21, 33, 45, 57]
    assert numbers(filter=["year:>=2014", "genres:!Drama|Horror"]) == [56, 57]
    assert numbers(filter="year:1960|1961|1962", exclude="f0,f2") == [1]
    assert numbers(filter="genres:Com") == []
    refused(shop.get(filter="colour:red"), 422, "unknown_attribute", "colour")

    ok(
        shop.patch(
            {"item": "f1", "title": "Renamed"}, {"item": "f99", "genres": ["Comedy", "Noir"]}
        )
    )
    ok(shop.patch({"item": "f1", "stock": 3}))
    (entry,) = ok(shop.get("popular", filter="stock:>0", fields="title,year"))["items"]
    assert entry["attributes"] == {"title": "Renamed", "year": 1961}
    assert numbers(filter="genres:Noir") == [99]
    assert ok(shop.get("items/f1"))["attributes"]["stock"] == 3
    scored = ok(shop.post("recommendations", user="u1", candidates=["f2", "f1", "nope", "f3"]))
    assert [x["item"] for x in scored["items"]][0::3] == ["f1"]


def test_feedback_and_the_catalog_outlive_versions(api):
    shop = Shop(api).train()
    ok(shop.patch({"item": "f1", "hidden": True}))
    fans = [f"u{i}" for i in range(2, 80, 4)]
    ok(
        shop.post(
            "feedback", rows=[{"user": user, "item": "hit", "rating": 5} for user in fans[1:]]
        )
    )
    version = api.train(
        "collaborative", shop.model, rows=rating_rows(), rating="rating", promote=True
    )
    assert version["rows"]["feedback"] == len(fans) - 1
    assert shop.items(user=fans[0])[0] == "hit"
    assert "hit" not in shop.items(user=fans[1], n=100)
    assert shop.items("popular", filter="year:1961|1962") == ["f2"]


@on_second_database
def test_other_processes_follow_and_a_kill_loses_nothing(server, connect):
    mirror = Shop(server.client).train()
    # Other tests' models have users of these ids too.
    key = server.client.new_key("admin", models=[mirror.model])["key"]
    first, second, *_ = mirror.items(user="u1")
    with server.second_api() as other:
        shop = Shop(connect(other.url, key), mirror.model)
        ok(shop.patch({"item": first, "stock": 1}))
        ok(shop.put_rule("stocked", filters=["stock:>0"]))
        assert mirror.items(rules="stocked") == [first]
        ok(shop.tell("u1", first, rating=5))
        ok(shop.patch({"item": second, "hidden": True}))
        ok(shop.api.delete(f"{shop.base}/users/u2"))
        expected = [without_id(shop.get(user=x)) for x in ("u1", "u2")]
        eventually(lambda: [without_id(mirror.get(user=x)) for x in ("u1", "u2")] == expected)
        other.kill()
        other.start()
        assert [without_id(shop.get(user=x)) for x in ("u1", "u2")] == expected


def test_erasing_a_user(api, connect):
    shop = Shop(api).train()
    dataset, browser = {"id": shop.version["dataset"]}, as_token(shop, connect, user="u1")
    ok(shop.tell("u1", "f0", rating=3))
    assert ok(shop.get(user="u1"))["source"] == "personal"
    scoring = ok(api.post(f"{shop.base}/score?wait=60", json={"dataset": dataset["id"]}))
    # Other tests' models have a user of this id too.
    own = connect(api.base_url, api.new_key("admin", models=[shop.model])["key"])
    erased = ok(own.delete(f"{shop.base}/users/u1"))
    del erased["remains_out_of_reach"]
    assert erased == {
        "model": shop.model,
        "user": "u1",
        "feedback_deleted": 1,
        "datasets": [dataset["id"]],
        "versions": [1],
        "jobs": [scoring["id"]],
        "still_reads": [],
        "other_models": [],
    }
    assert '"u1"' not in api.get(f"/v1/datasets/{dataset['id']}").text
    rescored = ok(api.post(f"{shop.base}/score?wait=60", json={"dataset": dataset["id"]}))
    assert "erased users" in rescored["result"]["warnings"][0]
    assert without_id(shop.get(user="u1")) == without_id(shop.get(user="stranger"))
    assert shop.rating("u1", "f1") == shop.rating("stranger", "f1")
    assert api.rows_of(dataset) == [row for row in rating_rows() if row["user"] != "u1"]
    refused(browser.tell("u1", "f1", rating=5), 401, "token_expired")

    again = shop.train(rows=rating_rows()).version
    assert again["details"]["users"] == 79
    assert ok(own.delete(f"{shop.base}/users/u1"))["versions"] == [1]
    ok(as_token(shop, connect, user="u1").tell("u1", "f2", rating=5))
    assert {genre(item) for item in shop.items(user="u1", n=3)} == {2}


def test_a_token_reaches_one_user_of_the_live_version(api, connect):
    shop, other = Shop(api).train().train(), Shop(api).train()
    ok(api.patch(shop.base, json={"public_fields": ["title"]}))
    ok(shop.patch({"item": "f9", "hidden": True}))
    own, shared = as_token(shop, connect, user="u1"), as_token(shop, connect, user=None)
    assert own.items() == own.items(user="u1") == shop.items(user="u1")
    assert own.items(cursor=ok(own.get())["next"]) == shop.items(user="u1", n=20)[10:]
    for caller in (own, shared):
        assert caller.items("popular", fields="title") == shop.items("popular")
        assert caller.items("similar", item="f1") == shop.items("similar", item="f1")
        assert ok(caller.post("recommendations", history=[{"item": "f1"}]))["source"] == "personal"
        for attempt in (
            caller.get(user="u2"),
            caller.post("recommendations", user="u2"),
            caller.tell("u2", "f1", rating=5),
        ):
            refused(attempt, 403, "user_not_allowed")
        refused(caller.get(version=2), 403, "live_only")
        refused(caller.get(cursor=ok(shop.get(version=2))["next"]), 403, "live_only")
        for private in ({"fields": "margin"}, {"filter": "margin:>2"}):
            refused(caller.get(**private), 422, "unknown_attribute", "There are 'title'.")
        refused(Shop(caller.api, other.model).get(), 403, "model_not_allowed")
    refused(shared.post("feedback", rows=[{"item": "f1", "rating": 5}]), 403, "user_not_allowed")
    for item in ("f9", "invented"):
        refused(own.tell("u1", item, rating=5), 404, "item_not_found")

    for template, methods in ok(api.get("/openapi.json"))["paths"].items():
        if template.startswith("/v1") and not template.endswith(
            ("recommendations", "popular", "similar", "together", "feedback", "sessions")
        ):
            path = template.format_map(
                dict.fromkeys(["id", "version", "alias", "item", "user", "name"], "1")
                | {"model": shop.model}
            )
            for method in methods:
                assert own.api.request(method, path).status_code == 403

    ok(own.post("feedback", rows=[{"item": "f1", "rating": 5}] * 100))
    refused(own.post("feedback", rows=[{"item": "f1", "rating": 5}] * 100), 429, "rate_limited")


def test_a_token_ends(client, connect):
    shop, key = Shop(client).train(), client.new_key("engage")
    brief = as_token(shop, connect, user="u1", ttl_seconds=1)
    minted = as_token(Shop(connect(client.base_url, key["key"]), shop.model), connect)
    ok(minted.get())
    forged = Shop(
        connect(client.base_url, minted.api.headers["Authorization"][7:-4] + "AAAA"), shop.model
    )
    refused(forged.get(), 401, "key_invalid")
    ok(client.delete(f"/v1/keys/{key['id']}"), 204)
    refused(minted.get(), 401, "key_invalid")
    time.sleep(1)
    refused(brief.get(), 401, "token_expired")


def test_other_models_have_no_lists(client):
    shop = Shop(client)
    client.train("linear", shop.model, rows=line_rows(), target="y")
    refused(shop.get(user=1), 409, "not_a_recommender")
