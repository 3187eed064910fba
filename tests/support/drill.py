"""The fault drill. The tests run it briefly, and the `faults` benchmark at full length."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx
import psutil
import pytest
import sqlalchemy as sa

from app.db import schema
from app.db.database import Database
from app.settings import Settings
from tests.support.harness import Client, Server, eventually, ok, refused
from tests.support.planted import ENDLESS, line_rows
from tests.support.shop import Shop

#: A fit of about a third of a second, long enough to be killed in.
BRIEF_FIT = {"target": "y", "params": ENDLESS | {"max_iterations": 8_000}, "split": {"folds": 0}}


def open_database(server):
    return Database(Settings(**{x: server.settings[x] for x in ("data_dir", "database_url")}))


def shorten(server, job):
    """For a fit that is running and endless. Any later attempt of its job ends at once."""
    database, this = open_database(server), schema.jobs.c.id == job["id"]
    request = database.query(sa.select(schema.jobs.c.request).where(this)).scalar_one()
    request["params"]["max_iterations"] = 10
    database.execute(schema.jobs.update().where(this).values(request=request))
    database.engine.dispose()


class Traffic:
    """Uploads, fits and feedback side by side, with a note of all that is acknowledged."""

    def __init__(self, server):
        self.datasets, self.jobs, self.feedback = {}, {}, set()
        self.done, self._url = threading.Event(), server.url
        self._dataset = server.client.upload(line_rows())["id"]

    def repeat(self, action, pause):
        with Client(self._url) as api:
            for turn in count():
                with suppress(httpx.TransportError):
                    action(api, turn)
                if self.done.wait(pause):
                    return

    def upload(self, api, turn):
        rows = line_rows(50 + turn % 7 * 3_000)
        self.datasets[api.upload(rows)["id"]] = len(rows)

    def fit(self, api, turn):
        # A lost answer is asked for again under its key, as a careful client would.
        key = len(self.jobs)
        if len(ok(api.get("/v1/jobs", params={"state": "queued"}))["items"]) < 3:
            body, headers = BRIEF_FIT | {"dataset": self._dataset}, {"Idempotency-Key": str(key)}
            response = api.post("/v1/linear/drilled/train", json=body, headers=headers)
            assert response.status_code in (200, 202), response.text
            self.jobs[key] = response.json()

    def rate(self, api, turn):
        ok(Shop(api, "films").tell(f"visitor{turn}", "f1", rating=5))
        self.feedback.add(f"visitor{turn}")


def _victims(server, kind):
    api = server.api_processes()
    if kind == "worker":
        return [x for x in psutil.Process(server.process.pid).children() if x not in api]
    return api if kind == "api" else server.fits()


def kill_at_random(folder, database_url, kills):
    """Returns what was killed, and how much was acknowledged."""
    chance, killed = random.Random(0), Counter()
    with Server(folder, database_url, job_attempts=1_000) as server, ThreadPoolExecutor(3) as pool:
        api, traffic = server.client, Traffic(server)
        Shop(api, "films").train()
        actions = ((traffic.upload, 0.3), (traffic.fit, 0.3), (traffic.rate, 0.05))
        running = [pool.submit(traffic.repeat, *action) for action in actions]
        try:
            while killed.total() < kills:
                time.sleep(chance.uniform(0, 1.2))
                kind = chance.choices(["api", "fit", "worker", "everything"], [8, 14, 2, 1])[0]
                if kind == "everything":
                    server.kill()
                    server.start()
                    killed[kind] += 1
                for victim in _victims(server, kind)[:1] if kind != "everything" else ():
                    with suppress(psutil.NoSuchProcess):
                        victim.kill()
                        killed[kind] += 1
        finally:
            traffic.done.set()
        for action in running:
            action.result()
        eventually(server.is_ready)
        outcomes = _check_nothing_is_lost(server, traffic)
    return killed, {"uploads": len(traffic.datasets), "feedback": len(traffic.feedback), **outcomes}


def _check_nothing_is_lost(server, traffic):
    api = server.client
    listed = ok(api.get("/v1/jobs", params={"model": "drilled", "limit": 1_000}))["items"]
    jobs = [api.job(job, wait=120) for job in listed]
    assert {job["id"] for job in traffic.jobs.values()} <= {job["id"] for job in jobs}
    assert len(jobs) <= len(traffic.jobs) + 1
    # Only a job whose own process was killed may fail.
    assert all(job["state"] == "succeeded" or job["error"]["code"] == "killed" for job in jobs)
    numbers = sorted(job["version"] for job in jobs if job["state"] == "succeeded")
    assert (
        numbers == list(range(1, len(numbers) + 1)) == ok(api.get("/v1/models/drilled"))["versions"]
    )
    assert (
        len({api.predict("drilled", [{"x": 1}], version=n)["predictions"][0] for n in numbers}) == 1
    )

    stored = ok(api.get("/v1/datasets", params={"name": "dataset", "limit": 1_000}))["items"]
    assert traffic.datasets.items() <= {x["id"]: x["rows"] for x in stored}.items()
    for dataset in stored:
        last = ok(
            api.get(f"/v1/datasets/{dataset['id']}/rows", params={"cursor": dataset["rows"] - 1})
        )
        assert len(last["items"]) == 1
    database = open_database(server)
    with database.read() as connection:
        assert traffic.feedback <= set(connection.scalars(sa.select(schema.feedback.c.user)))
    database.engine.dispose()
    return Counter(f"jobs {job['state']}" for job in jobs)


def stop_postgres(folder, postgres, seconds):
    """Returns how many predictions were answered during the outage."""
    with Server(folder, postgres.url) as server:
        api = server.client
        api.train("linear", "m", rows=line_rows(), target="y")
        shop, expected = Shop(api, "films").train(), api.predict("m", [{"x": 1}])
        listed = shop.items(user="u1")
        request = BRIEF_FIT | {"params": ENDLESS | {"max_iterations": 60_000}, "refit": False}
        job = ok(api.submit("linear", "m", rows=line_rows(), **request), 202)
        eventually(server.fits)
        postgres.stop()
        answered, end = 0, time.monotonic() + seconds
        while time.monotonic() < end:
            assert (api.predict("m", [{"x": 1}]), shop.items(user="u1")) == (expected, listed)
            for write in (
                api.try_upload(line_rows()),
                shop.tell("u1", "f1", rating=5),
                api.get("/readyz"),
            ):
                refused(write, 503, "database_unavailable")
            answered += 1
            time.sleep(0.1)
        postgres.start()
        eventually(server.is_ready)
        assert api.job(job, wait=120)["version"] == 2
        assert api.train("linear", "m", rows=line_rows(), target="y", promote=True)["version"] == 3
        ok(shop.tell("u1", listed[0], rating=5))
        assert listed[0] not in shop.items(user="u1")
    return answered


def move_alias_under_load(server, model, moves):
    """`model` predicts n at x = 1 in its versions 1 and 2. Returns the answers by version."""
    done, answered = threading.Event(), set()

    def load():
        seen = Counter()
        with Client(server.url) as own:
            while not done.is_set():
                answer = own.predict(model, [{"x": 1}])
                answered.add(answer["version"])
                assert answer["predictions"] == [pytest.approx(answer["version"])]
                seen[answer["version"]] += 1
        return seen

    with ThreadPoolExecutor(4) as pool:
        loads = [pool.submit(load) for _ in range(4)]
        try:
            eventually(lambda: answered)
            for i in range(moves):
                ok(
                    server.client.put(
                        f"/v1/models/{model}/aliases/live", json={"version": 2 - i % 2}
                    )
                )
            # The moves may all end before another API process has seen one.
            eventually(lambda: 2 - (moves - 1) % 2 in answered)
        finally:
            done.set()
        return sum((x.result() for x in loads), Counter())


def train_slopes(api, model, versions):
    """Version n predicts n at x = 1."""
    for slope in range(1, versions + 1):
        api.train("linear", model, rows=[{"x": x, "y": slope * x} for x in range(5)], target="y")
    return model
