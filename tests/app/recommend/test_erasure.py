"""Erasing a user: how far it goes, how ids are matched, and what happens when they return."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.db.schema import erasures
from app.recommend.user_data import UserData
from models.tasks.recommend.ids import plain_id, spellings
from tests.support.drill import open_database
from tests.support.harness import eventually, fresh, ok, refused
from tests.support.planted import rating_rows
from tests.support.shop import Shop

QUICK = {"split": {"folds": 0}, "refit": False}
SMALL = QUICK | {"items": None, "params": {"factors": 4, "iterations": 2}}
#: Where two users have all rows, their repeats would be read as events.
AS_RATINGS = SMALL | {"params": SMALL["params"] | {"feedback": "ratings"}}


def rows_with(user, seed=0):
    """An id of its own keeps a test apart from the other models of the shared service."""
    return [row | {"user": user} if row["user"] == "u1" else row for row in rating_rows(seed)]


def items_of(user, rows):
    return {row["item"] for row in rows if row["user"] == user}


def history(shop, user):
    return set(shop.items("history", user=user, n=100))


def linked(shop, rows):
    """What is shown of a new upload once a job has named its column of users."""
    dataset = shop.api.upload(rows)
    ok(shop.post("score", dataset=dataset["id"]), 202)
    return shop.api.rows_of(dataset)


def test_erasure_goes_as_far_as_the_key_and_names_the_rest(api, connect):
    rows, churn = rows_with(user := fresh("user")), fresh()
    shared, apart = api.upload(rows), api.upload(rows)
    first, second = (Shop(api).train(dataset=x["id"], **SMALL) for x in (shared, apart))
    table = {"dataset": shared["id"], "target": "rating", "features": ["item"], **QUICK}
    api.train("tree", churn, **table)
    ok(second.tell(user, "f0", rating=3))
    own = connect(api.base_url, api.new_key("admin", models=[first.model])["key"])

    answer = ok(own.delete(f"{first.base}/users/{user}"))
    assert (answer["other_models"], answer["remains_out_of_reach"]) == ([], True)
    assert (history(first, user), history(second, user)) == (set(), items_of(user, rows) | {"f0"})
    kept = [row for row in rows if row["user"] != user]
    assert (own.rows_of(shared), api.rows_of(shared)) == (kept, rows)

    answer = ok(api.delete(f"{first.base}/users/{user}"))
    nothing = {"versions": [1], "jobs": [], "still_reads": []}
    assert {x.pop("model"): x for x in answer["other_models"]} == {
        second.model: nothing | {"feedback_deleted": 1, "datasets": [apart["id"]]},
        churn: nothing | {"feedback_deleted": 0, "datasets": [shared["id"]]},
    }
    assert (answer["remains_out_of_reach"], history(second, user)) == (False, set())
    assert api.rows_of(shared) == api.rows_of(apart) == kept

    line = f"{len(rows) - len(kept)} row(s) of erased users were left out."
    assert api.train("tree", churn, **table)["warnings"][0] == line
    for action in ("evaluate", "score"):
        assert api.run(churn, action, dataset=shared["id"])["warnings"][0] == line


def test_a_column_that_a_limited_key_names_hides_nothing_from_others(client, connect):
    user, churn = fresh("user"), fresh()
    rows = [row | {"plan": user if i % 2 else "free"} for i, row in enumerate(rating_rows())]
    shared = client.upload(rows)
    shop = Shop(client).train(dataset=shared["id"], **SMALL)
    table = {"dataset": shared["id"], "target": "rating", "features": ["plan"], **QUICK}
    client.train("tree", churn, **table)
    own = connect(client.base_url, client.new_key("train", models=[shop.model])["key"])
    Shop(own, shop.model).train(dataset=shared["id"], user="plan", **AS_RATINGS)

    (other,) = ok(client.delete(f"{shop.base}/users/{user}"))["other_models"]
    assert (other["model"], other["still_reads"]) == (churn, [shared["id"]])
    assert client.evaluate(churn, dataset=shared["id"])["rows"] == len(rows)
    profiles = (x.get(f"/v1/datasets/{shared['id']}").text for x in (own, client))
    assert [user in text for text in profiles] == [False, True]


@pytest.mark.parametrize(
    ("stored_as", "user", "erased"),
    [("number", "17001.0", "17001.0"), ("category", "17002.0", "17002")],
)
def test_an_id_is_erased_in_either_spelling(client, stored_as, user, erased):
    rows = [
        x | {"user": user if x["user"] == "u1" else f"{x['user'][1:]}.0"} for x in rating_rows()
    ]
    dataset = client.upload(rows, types=f"user:{stored_as}")
    shop, both = Shop(client).train(dataset=dataset["id"], **SMALL), (user, user[:-2])
    for spelled in both:
        ok(shop.tell(spelled, "f0", rating=3))
    assert [history(shop, x) for x in both].count(items_of(user, rows) | {"f0"}) == 1
    answer = ok(client.delete(f"{shop.base}/users/{erased}"))
    assert (answer["feedback_deleted"], answer["versions"]) == (2, [1])
    assert [history(shop, x) for x in both] == [set(), set()]
    assert len(client.rows_of(dataset)) == len(rows) - len(items_of(user, rows))
    refused(shop.get("versions/1/export"), 409, "holds_erased_user")


@given(st.from_regex(r"-?[0-9]{1,3}(\.[01]{0,20})?x?", fullmatch=True))
def test_the_spellings_of_an_id_are_those_with_its_plain_form(user):
    assert user in spellings(user)
    assert {plain_id(x) for x in spellings(user)} == {plain_id(user)}
    assert plain_id("0" + user) != plain_id(user)


def test_an_erased_user_returns(api):
    old, new = (rows_with(user := fresh("user")), rows_with(user, seed=1))
    shop = Shop(api).train(dataset=(first := api.upload(old)["id"]), **SMALL)
    ok(api.delete(f"{shop.base}/users/{user}"))
    ok(shop.tell(user, "f0", rating=3))
    # The next export still has the old rows, and a further column.
    export = api.upload([{"shop": "north"} | row for row in old + new])
    line = f"{len(items_of(user, old))} row(s) of erased users were left out."
    assert line in shop.train(dataset=export["id"], promote=True, **SMALL).version["warnings"]
    line = f"{len(items_of(user, new))} row(s) of 1 erased user(s) count as new"
    assert shop.version["warnings"][1].startswith(line)
    assert history(shop, user) == items_of(user, new) | {"f0"}
    assert shop.items("history", user=user, version=1) == ["f0"]
    again = [row | {"rating": 3} for row in old + new if row["user"] == user]
    report = api.evaluate(shop.model, version=1, rows=again)
    assert (report["rows"], report["rows_seen_in_training"]) == (len(items_of(user, new)), 0)
    assert shop.get("versions/2/export").status_code == 200

    ok(api.delete(f"{shop.base}/versions/1"), 204)
    ok(api.delete(f"/v1/datasets/{first}"), 204)
    assert items_of(user, api.rows_of(export)) == items_of(user, new)
    assert ok(api.delete(f"{shop.base}/users/{user}"))["versions"] == [2]
    assert history(shop, user) == items_of(user, api.rows_of(export)) == set()


def test_a_migrated_erasure_hides_later_rows_until_it_is_repeated(server):
    api, user = server.client, fresh("user")
    shop = Shop(api).train(rows=rows_with(user), **SMALL)
    ok(api.delete(f"{shop.base}/users/{user}"))
    database = open_database(server)
    database.execute(erasures.update().filter_by(user=user).values(row_hashes=None))
    database.engine.dispose()

    def left_out():
        rows = [{"user": x, "item": fresh(), "rating": 5} for x in (user, "u2")]
        return len(rows) - api.run(shop.model, "score", rows=rows)["rows"]

    assert left_out() == 1
    ok(api.delete(f"{shop.base}/users/{user}"))
    assert left_out() == 0


def test_a_migrated_erasure_stays_where_a_repeat_finds_no_rows(server):
    api, rows = server.client, rows_with(user := fresh("user"))
    shop = Shop(api).train(**SMALL)
    ok(api.delete(f"{shop.base}/users/{user}"))
    database = open_database(server)
    database.execute(erasures.update().filter_by(user=user).values(row_hashes=None))
    database.engine.dispose()
    ok(api.delete(f"{shop.base}/users/{user}"))
    assert items_of(user, linked(shop, rows)) == set()


def test_an_unreadable_dataset_leaves_every_later_row_hidden():
    data = UserData(item_columns={"item"}, uploaded_items={"f1"}, datasets={"a": False})
    assert len(data.row_hashes("u1")["hashes"]) == 1
    data.has_unreadable_dataset = True
    assert data.row_hashes("u1") is None


def test_old_rows_stay_hidden_in_any_later_use(client, connect):
    user, model, name = fresh("user"), fresh(), fresh()
    old = [row | {"time": 1_700_000_000} for row in rows_with(user)]
    waiting = [{"user": user, "item": "only-in-the-second", "rating": 5, "time": 1_700_000_001}]
    own = connect(client.base_url, client.new_key("train", models=[model])["key"])
    first = own.upload(old, name=name)
    shop = Shop(own, model).train(dataset=first["id"], **SMALL)
    second = own.upload(old + waiting, name=name)
    stranger = connect(client.base_url, client.new_key("train", models=[fresh()])["key"])
    stranger.upload(new := [waiting[0] | {"item": "new"}], name=name)
    answer = ok(client.delete(f"{shop.base}/users/{user}"))
    assert answer["datasets"] == [first["id"], second["id"]]

    other = Shop(client).train(dataset=first["id"], **SMALL)
    assert history(other, user) == items_of(user, client.rows_of(first)) == set()
    export = [row | {"time": "2023-11-14", "rating": 3} for row in old + waiting + new]
    assert items_of(user, linked(shop, export)) == {"new"}
    renamed = [{"user": x["user"], "film": x["item"], "rating": x["rating"]} for x in old + new]
    assert (
        history(shop.train(rows=renamed, item="film", promote=True, force=True, **SMALL), user)
        == set()
    )


def test_a_column_from_a_version_reaches_no_further_than_the_key_that_chose_it(client, connect):
    user, name, model, churn = fresh("user"), fresh(), fresh(), fresh()
    rows = [row | {"plan": user if i % 2 else "free"} for i, row in enumerate(rating_rows())]
    own = connect(client.base_url, client.new_key("train", models=[model])["key"])
    shop = Shop(own, model).train(rows=rows, user="plan", **AS_RATINGS)
    nightly = client.upload(rows, name=name)["id"]
    client.train("tree", churn, dataset=nightly, target="rating", features=["plan"], **QUICK)
    ok(client.put(f"{shop.base}/schedule", json={"cron": "* * * * * *", "dataset": name}))
    job = eventually(lambda: ok(client.get(f"{shop.base}/schedule"))["last_job"])
    ok(client.delete(f"{shop.base}/schedule"), 204)
    version = client.job({"id": job}, wait=30)["version"]
    client.run(model, "score", dataset=nightly, version=version)
    (other,) = ok(client.delete(f"{shop.base}/users/{user}"))["other_models"]
    assert other["still_reads"] == [nightly]
    assert client.evaluate(churn, dataset=nightly)["rows"] == len(rows)


def test_a_comparison_and_a_diagnosis_count_erased_rows(client):
    shop = Shop(client).train(rows=rows_with(user := fresh("user")), **SMALL)
    holdout = client.upload(rows_with(user, seed=1))["id"]
    ok(client.delete(f"{shop.base}/users/{user}"))
    compared = client.run(shop.model, "compare", versions=[1, 1], dataset=holdout)
    for result in (compared, client.run(shop.model, "diagnose")):
        assert "erased users" in result["warnings"][0]


def test_no_text_in_a_request_stops_an_erasure(api):
    shop = Shop(api).train(events={"a\0b": 1}, **SMALL)
    assert ok(api.delete(f"{shop.base}/users/{fresh()}"))["feedback_deleted"] == 0
