"""A schedule reads each upload of an event log as the live version read its own."""

from datetime import date, timedelta

from tests.support.harness import eventually, fresh, ok
from tests.support.planted import rating_rows
from tests.support.shop import Shop


def test_a_schedule_keeps_the_columns_of_events_and_every_row(client):
    def log(first_day, pairs):
        return [
            {"user": x["user"], "item": x["item"], "did": did, "units": units, "bill": f"b{day}"}
            | {"at": str(date(2024, 1, 1) + timedelta(day))}
            for i, x in enumerate(pairs)
            for day in [first_day + i % 30]
            for did, units in [("view", 1), ("buy", 2), ("buy", -1)][: 1 + i % 3]
        ]

    shop, name = Shop(client), fresh()
    old, new = log(0, rating_rows()), log(30, rating_rows())
    fields = {"event": "did", "quantity": "units", "basket": "bill", "time": "at"}
    fields["events"] = {"view": 1, "buy": 4}
    quick = {"split": {"folds": 0}, "refit": False}
    first = client.upload(old, name=name)["id"]
    client.train("collaborative", shop.model, dataset=first, **fields, **quick)
    client.upload(new, name=name)
    ok(client.put(f"{shop.base}/schedule", json={"cron": "* * * * * *", "dataset": name}))
    try:
        run = eventually(
            lambda: (x := ok(shop.get("schedule"))["last_run"]) and x["finished_at"] and x, 90
        )
    finally:
        client.delete(f"{shop.base}/schedule")
    assert (run["history"]["kept"], run["history"]["added"]) == (len(old), len(new))
    assert fields.items() <= ok(shop.get(f"versions/{run['version']}"))["request"].items()
