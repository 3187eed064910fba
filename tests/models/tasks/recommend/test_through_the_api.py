"""What needs a job: a search, and training on the service's own export."""

import random

import pytest

from app.cli.demo_shop import shop_events, shop_products
from tests.support.harness import ok
from tests.support.shop import Shop


def test_a_search_on_an_event_log(client):
    rows = shop_events(shop_products(), random.Random(0))[:300]
    search = {"params": {"ranker_l2": [10, 300]}}
    shop = Shop(client).train(rows=rows, rating=None, items=None, time="time", search=search)
    assert shop.version["search"]


@pytest.mark.parametrize("timed", [{"time": "time"}, {"quantity": "quantity"}])
def test_exported_feedback_counts_once(client, timed):
    shop = Shop(client)
    ok(client.put(shop.base, json={"task": "recommendation"}), 201)
    steps = [{"event": "view"}, {"event": "purchase", "quantity": 2}, {"event": "purchase"}]
    steps += [{"event": "return", "quantity": 1, "time": "2024-05-01T10:00:00.5Z"}]
    rows = [{"user": i % 2, "item": f"p{i}"} | step for i in range(3) for step in steps]
    ok(shop.post("feedback", rows=rows))
    export = shop.get("feedback", format="csv").content
    dataset = client.upload(export)
    version = client.train("collaborative", shop.model, dataset=dataset["id"], **timed)
    assert version["rows"]["learned_from"] == len(rows)
    assert [x["rating"] for x in ok(shop.get("history", user=1))["items"]] == [2]
