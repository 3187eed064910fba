"""Events: what a row may hold, that each counts once, the export, and live trends."""

import csv
import io
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from alembic import command

from app.db import schema
from app.db.database import Database
from app.db.migrate import alembic_config
from app.recommend.log import read_updates
from app.recommend.rows import read_time
from app.settings import Settings
from models.tasks.recommend.events import Event
from tests.support.harness import eventually, fresh, ok, refused
from tests.support.planted import rating_rows
from tests.support.shop import Shop

NOON = datetime(2024, 1, 22, 12, tzinfo=UTC).timestamp()


@pytest.fixture(scope="module")
def shops():
    trained = {}

    def of(api):
        if api not in trained:
            rows = [x for x in rating_rows() if x["rating"] > 3]
            trained[api] = Shop(api).train(rows=rows, rating=None, refit=False)
        return trained[api]

    return of


@pytest.fixture
def shop(shops, api):
    """Shared, so each test has users of its own."""
    return shops(api)


def send(shop, *rows, key=None):
    headers = {"Idempotency-Key": key} if key else {}
    return shop.api.post(f"{shop.base}/feedback", json={"rows": rows}, headers=headers)


def duplicates(shop, *rows, key=None):
    answer = ok(send(shop, *rows, key=key))
    assert answer["accepted"] == len(rows)
    return answer["duplicates"]


def exported(shop, **params):
    return ok(shop.get("feedback", **params))["items"]


def take_back(shop, user, item):
    ok(shop.api.delete(f"{shop.base}/feedback", params={"user": user, "item": item}), 204)


def page_of(shop, connect, user):
    token = ok(shop.post("tokens", user=user))["token"]
    return Shop(connect(shop.api.base_url, token), shop.model)


@pytest.mark.parametrize(
    "value",
    [
        *(NOON, int(NOON * 1e3), str(int(NOON)), int(NOON * 1e6), int(NOON * 1e9), 202401221200),
        *("2024-01-22T13:00:00+01:00", "22.01.2024 12:00", "Jan 22, 2024 12:00 pm"),
    ],
)
def test_a_time_in_any_usual_form(value):
    assert read_time(value) == NOON


def test_an_event_is_stored_whole(shop):
    user = fresh()
    row = {"user": user, "item": "f1", "quantity": 2, "basket": "7", "id": "e1"}
    extra = {"event": " Purchase ", "time": NOON * 1000, "list": "x", "page": {"path": "/cart"}}
    assert duplicates(shop, row | extra) == 0
    whole = row | {"event": "purchase", "rating": None, "time": "2024-01-22T12:00:00Z"}
    assert exported(shop, user=user) == [whole]
    for fault, words in (
        ({"time": time.time() + 2 * 86_400}, "future"),
        ({"time": "0001-01-01T00:00:00+05:00"}, "1970"),
        ({"time": "01/02/2024"}, "day or the month"),
        ({"event": "a\0b"}, "NUL"),
        ({"quantity": 1e13}, "quantity"),
        ({"basket": {"id": 1}}, "object"),
        ({"event": "purchase", "quanity": -1}, "'quantity'"),
        ({"time": NOON, "type": "view"}, "'type'"),
    ):
        answer = send(shop, row | {"id": "e2"}, {"user": user, "item": "f2"} | fault)
        assert words in ok(answer, 422)["detail"]
    assert exported(shop, user=user) == [whole]


def test_an_event_counts_once(shop):
    user = fresh()
    plain = {"user": user, "item": "f1", "event": "view"}
    timed, named = plain | {"time": NOON}, plain | {"id": 1}
    assert duplicates(shop, plain, plain, timed, timed, named, named) == 2
    respelled = timed | {"time": "2024-01-22 12:00", "event": "VIEW"}
    assert duplicates(shop, respelled, named | {"id": "1", "item": "f2"}, timed | {"id": 2}) == 3
    others = {"user": fresh()}, {"item": "f2"}, {"event": "cart"}, {"quantity": 2}, {"time": 5}
    assert duplicates(shop, *(timed | x for x in others), named | others[0]) == 0
    alike = timed | {"item": "f3"}
    assert duplicates(shop, alike | {"id": 3}, alike | {"id": 4}) == 0
    assert duplicates(shop, alike) == 1
    take_back(shop, user, "f1")
    assert duplicates(shop, timed, named) == 2
    assert [x["item"] for x in exported(shop, user=user)] == ["f2", "f3", "f3"]


def test_a_key_and_an_id_belong_to_their_sender(shop, connect):
    key, users, row = fresh(), (fresh(), fresh()), {"item": "f1", "id": "same"}
    for page in [page_of(shop, connect, x) for x in users]:
        assert [duplicates(page, row, {"item": "f2"}, key=key) for _ in range(2)] == [0, 2]
        refused(send(page, row, key=key), 422, "idempotency_key_reused")
    assert duplicates(shop, {"user": users[0], "item": "f3"}, key=key) == 0
    assert [len(exported(shop, user=x)) for x in users] == [3, 2]


def test_a_token_cannot_date_an_event_far_from_now(shop, connect):
    page, before = page_of(shop, connect, user := fresh()), time.time()
    rows = [{"item": "f1", "time": x} for x in (NOON, before + 80_000)]
    assert [duplicates(page, *rows) for _ in range(2)] == [0, 2]
    for row in exported(shop, user=user):
        assert before - 3_601 < datetime.fromisoformat(row["time"]).timestamp() <= time.time()


def test_the_export_trains_and_lacks_what_was_taken_back(shop, connect):
    since, prefix = datetime.now(UTC).isoformat(), fresh()
    rows = [
        {"user": f"{prefix}{x['user']}", "item": x["item"], "event": "purchase", "time": NOON + i}
        for i, x in enumerate(rating_rows()[:300])
    ]
    odd, erased = "=SUM(A1)", rows[-1]["user"]
    ok(send(shop, *rows, {"user": odd, "item": "f1", "dismissed": True}))
    ok(send(shop, {"user": odd, "item": "f2"}, {"user": odd, "item": "f3"}))
    take_back(shop, odd, "f2")
    take_back(shop, odd, "f3")
    ok(send(shop, {"user": odd, "item": "f3", "quantity": -1}))
    ok(shop.api.delete(f"{shop.base}/users/{erased}"))
    assert duplicates(shop, rows[-1]) == 1
    left = [(x["user"], x["item"]) for x in rows if x["user"] != erased]

    pages = [ok(shop.get("feedback", since=since, limit=100))]
    while cursor := pages[-1]["next"]:
        pages.append(ok(shop.get("feedback", since=since, limit=100, cursor=cursor)))
    assert [(x["user"], x["item"]) for y in pages for x in y["items"]] == [*left, (odd, "f3")]
    assert [x["item"] for x in exported(shop, user=odd, dismissed=True)] == ["f1"]
    table = shop.get("feedback", since=since, format="csv").content
    *lines, last = csv.DictReader(io.StringIO(table.decode()))
    assert [(x["user"], x["item"]) for x in lines] == left
    assert (last["user"], last["quantity"]) == (f"'{odd}", "-1")
    copy = Shop(shop.api)
    shop.api.train("collaborative", copy.model, dataset=shop.api.upload(table)["id"], refit=False)
    user = left[0][0]
    assert set(copy.items("history", user=user, n=99)) == {y for x, y in left if x == user}
    assert page_of(shop, connect, user).get("feedback").status_code == 403


def test_a_new_item_rises_and_falls_without_a_retraining(shop, connect):
    item, users = fresh("new"), [fresh() for _ in range(195)]
    first = ok(shop.get("popular", n=30))
    whole = shop.items("popular", n=1000)
    ok(send(shop, *[{"user": users[0], "item": item}] * 300))
    assert item in shop.items("popular", n=1000)[5:]
    ok(send(shop, *({"user": x, "item": item, "event": "purchase"} for x in users)))
    assert shop.items("popular")[0] == item
    assert shop.items("popular", n=1000, cursor=first["next"]) == whole[30:]
    ok(send(page_of(shop, connect, users[0]), {"item": item, "event": "view"}))
    ok(send(shop, *({"user": x, "item": item, "quantity": -1} for x in users[1:])))
    take_back(shop, users[0], item)
    assert shop.items("popular", n=1000) == whole


def test_processes_agree_on_duplicates_and_on_trends(server, shop, connect):
    user, key = fresh(), shop.api.new_key("engage")["key"]
    with server.second_api() as other:
        both = [Shop(connect(x.url, key), shop.model) for x in (server, other)]
        shop.items("popular")

        def retry(attempt):
            caller, row = both[attempt % 2], {"user": user, "item": f"{user}-{attempt // 6}"}
            return (
                duplicates(caller, row, key=row["item"]),
                duplicates(caller, row | {"id": row["item"]}),
                duplicates(caller, row | {"time": NOON}),
            )

        with ThreadPoolExecutor(6) as pool:
            assert list(map(sum, zip(*pool.map(retry, range(24)), strict=True))) == [20] * 3
        assert len(exported(shop, user=user)) == 12

        def agree():
            ours, theirs = (ok(x.get("popular", n=1000))["items"] for x in both)
            return ours == theirs and sum(x["item"].startswith(user) for x in ours) == 4

        eventually(agree)


def test_stored_feedback_migrates_whole(tmp_path, database_url):
    database = Database(Settings(data_dir=tmp_path, database_url=database_url))
    events = [Event("rating", "a", 4.5), Event("rating", "b"), Event("undo", "a")]
    events += Event("dismiss", "c"), Event("attributes", attributes={"age": 9})
    shared = {"model_id": "m", "user": "u", "created_at": datetime.fromtimestamp(NOON, UTC)}
    with database.write() as connection:
        command.upgrade(alembic_config(connection), "0008")
        models = sa.Table("models", sa.MetaData(), autoload_with=connection)
        counters = {"last_version": 0, "revision": 0, "activity": len(events)}
        model = {"id": "m", "name": "m", "task": "recommendation", "public_fields": []}
        connection.execute(models.insert().values(created_at=schema.now(), **model, **counters))
        for number, event in enumerate(events, 1):
            old = dict(zip(Event._fields[:4], event, strict=False))
            connection.execute(schema.feedback.insert().values(number=number, **shared, **old))
        command.upgrade(alembic_config(connection), "head")
    updates = read_updates(database, "m")
    database.engine.dispose()
    assert updates.events == {"u": [x._replace(received=NOON) for x in events]}
    assert updates.number == len(events)
