"""List ids, and what feedback that names them adds to the counts, without a server."""

import random
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode

import orjson
import pytest
import sqlalchemy as sa

from app.db import schema
from app.db.database import Database
from app.predictions.list_performance import report
from app.predictions.shapes import PerformanceQuery
from app.recommend import credits, log
from app.recommend.duplicates import Batch, RequestKey, SentEvent
from app.recommend.expiry import expire
from app.recommend.list_counts import Routing, ServedLists
from app.recommend.list_ids import DAY_SECONDS, ListIds, ServedPage, Uncredited
from app.settings import Settings
from app.startup import prepare
from models.tasks.recommend.events import Event
from models.tasks.recommend.scale import Scale
from tests.conftest import DATABASES, new_database

SCALE = Scale(kind="implicit", low=0, high=1, relevant_from=1)
VIEW, PURCHASE = Event("rating", "a", type="view"), Event("rating", "a", type="purchase")


def test_an_id_holds_only_for_its_model_user_items_and_time():
    ids, page = ListIds("secret"), ServedPage(7, 1_000, 2, 0, 0, 5, 9, True, True)
    text = ids.write("m", "17", page, ["a", "b"])
    good = {"text": text, "model_id": "m", "user": "17.0", "item": "b", "now": 2_000}
    assert ListIds("secret").read(**good) == page
    signed = urlsafe_b64decode(text + "==")
    altered = [signed[:i] + bytes([x ^ 1]) + signed[i + 1 :] for i, x in enumerate(signed)]
    texts = [urlsafe_b64encode(x).decode() for x in (*altered, signed[:-2], signed[:-4])]
    texts += ["", "é", "x", ListIds("other").write("m", "17", page, ["b"])]
    texts += [ids.write("m", "17", page, [])]
    faults = [{"model_id": "n"}, {"user": "18"}, {"item": "c"}, {"now": 31 * DAY_SECONDS}]
    for fault in faults + [{"text": x} for x in texts]:
        with pytest.raises(Uncredited):
            ids.read(**good | fault)
    shared = ids.write("m", None, page._replace(has_user=False), list(map(str, range(1_000))))
    assert (len(shared) < 60, ids.read(shared, "m", "anyone", "999", 2_000).page) == (True, 7)


class Lists:
    def __init__(self, database):
        self.database, self.served = database, ServedLists(database, "secret")
        database.execute(schema.models.insert().values(id="m", name="m", task="recommendation"))

    def serve(self, user="u", is_first=True, topic=None):
        routing = Routing(1, "similar", 0, user and user.encode(), user, is_first, topic)
        return self.served.add("m", routing, ["a", "b"])

    def tell(self, *rows):
        sent = [SentEvent(*row) for row in rows]
        events, warnings = credits.find_credits(self.served.ids, "m", SCALE, sent)
        assert not warnings
        log.add_events(self.database, "m", [Batch(events)])

    def report(self):
        self.served.try_flush()
        return orjson.loads(report(self.database, "m", PerformanceQuery(days=3_000)))

    def counts(self):
        found = self.report()["versions"][0]
        return found["lists"], found["clicks"], found["conversions"]


@pytest.fixture(scope="module", params=DATABASES)
def database(request, tmp_path_factory):
    with new_database(request.param) as url:
        settings = Settings(data_dir=tmp_path_factory.mktemp("lists"), database_url=url)
        prepare(settings, with_admin_key=False)
        yield (database := Database(settings))
        database.engine.dispose()


@pytest.fixture
def lists(database):
    database.execute(schema.models.delete())
    return Lists(database)


def test_counts_follow_any_run_of_events_however_it_is_batched(lists):
    chance, users = random.Random(0), "uvw"
    owners = {lists.serve(x): x for x in [*users, None] * 12}
    clicked, bought = set(), {}
    for _ in range(25):
        rows = []
        for name in chance.choices(list(owners), k=chance.randint(1, 8)):
            user, item = owners[name] or chance.choice(users), chance.choice("ab")
            event = chance.choice([VIEW, PURCHASE, PURCHASE, Event("retract"), Event("dismiss")])
            rows.append((user, event._replace(item=item), name))
            clicked |= {name} if event.kind == "rating" else set()
            if event == PURCHASE:
                bought.setdefault((user, item), set()).add(name)
            elif event.kind == "retract":
                bought.pop((user, item), None)
        lists.tell(*rows)
        assert lists.counts() == (48, len(clicked), len(set().union(*bought.values())))

    before = lists.counts()
    with lists.database.exclusive() as connection:
        erasure = {"id": "e", "model": "m", "user": "u", "reach": None, "row_hashes": None}
        log.add_erasure(connection, log.ErasureRecord(**erasure, created_at=schema.now()))
        for table in (schema.list_clicks, schema.list_conversions):
            assert {"u", "v", "w"} & set(connection.scalars(sa.select(table.c.user))) == {"v", "w"}
    assert lists.counts() == before


def test_returns_later_pages_and_expiry(lists, monkeypatch):
    lists.tell(("u", PURCHASE._replace(quantity=3), lists.serve()))
    for returned, conversions in ((2, 1), (1, 0), (1, 0)):
        lists.tell(("u", PURCHASE._replace(quantity=-returned)))
        assert lists.counts() == (1, 1, conversions)

    for topic, order in enumerate([(0, 1, 2), (2, 1, 0), (1, 0, 2), (1,)], 1):
        pages = [lists.serve(is_first=not x, topic=topic) for x in range(3)]
        for page in order:
            lists.tell(("u", PURCHASE, pages[page]))
        assert lists.counts() == (1 + topic, 1 + topic, topic)

    now = time.time()
    for days, periods, clicks in ((40, 7, True), (100, 7, False)):
        monkeypatch.setattr(time, "time", lambda x=days: now + x * DAY_SECONDS)
        monkeypatch.setattr(time, "time_ns", lambda: int(time.time() * 1e9))
        expire(lists.database)
        assert [(x["days"], x["clicks"]) for x in lists.report()["periods"]] == [(periods, 5)]
        for table in (schema.list_clicks, schema.list_conversions):
            assert bool(lists.database.query(table.select()).all()) == clicks
    monkeypatch.setattr(time, "time", lambda: now + 402 * DAY_SECONDS)
    expire(lists.database)
    assert lists.counts() == (0, 0, 0)

    lists.serve()
    lists.database.execute(schema.models.delete())
    lists.served.try_flush()
    assert lists.database.query(schema.list_counts.select()).all() == []


def test_an_idempotency_key_is_kept_for_30_days(lists, monkeypatch):
    batch, now = Batch([SentEvent("u", VIEW)], RequestKey(b"key", b"body")), time.time()
    for days, stored in ((0, 1), (29, 0), (31, 1)):
        monkeypatch.setattr(time, "time", lambda x=days: now + x * DAY_SECONDS)
        expire(lists.database)
        assert len(log.add_events(lists.database, "m", [batch])[0]) == stored
