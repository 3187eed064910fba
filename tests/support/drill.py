"""The fault drill. The tests run it briefly, and the benchmarks at full length."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import partial
from itertools import count

import httpx
import psutil
import pytest
import sqlalchemy as sa

from app.db import schema
from app.db.database import Database
from app.settings import Settings
from tests.support.harness import Client, Server, eventually, fresh, ok, refused
from tests.support.planted import ENDLESS, line_rows
from tests.support.shop import Shop

#: A fit of about a third of a second, long enough to be killed in.
BRIEF_FIT = {"target": "y", "params": ENDLESS | {"max_iterations": 8_000}, "split": {"folds": 0}}
_MOVED = "/v1/models/moved/aliases/live"


def open_database(server):
    return Database(Settings(**{x: server.settings[x] for x in ("data_dir", "database_url")}))


def shorten(server, job):
    """For a fit that is running and endless. Any later attempt of its job ends at once."""
    database, this = open_database(server), schema.jobs.c.id == job["id"]
    request = database.query(sa.select(schema.jobs.c.request).where(this)).scalar_one()
    request["params"]["max_iterations"] = 10
    database.execute(schema.jobs.update().where(this).values(request=request))
    database.engine.dispose()


class _Unavailable(Exception):
    pass


def _raise_if_unavailable(response):
    if response.status_code == 503:
        raise _Unavailable


class Traffic:
    """Uploads, fits, feedback and alias moves through each server, noting all that is acknowledged.

    With `outages` the database or the network may be away, so 503 and silence are in order.
    """

    def __init__(self, servers, outages=False, fit=BRIEF_FIT):
        self.datasets, self.jobs, self.feedback, self.moves = {}, {}, set(), set()
        self.job_keys, self.wrong_answers, self.failures = set(), [], Counter()
        #: By server and action: when the latest request that succeeded began.
        self._latest = {}
        self._urls, self._outages = [server.url for server in servers], outages
        self._done, self._numbers = threading.Event(), count()
        self._pauses = {self._upload: 0.4, self._fit: 0.2, self._rate: 0.08, self._move: 0.4}
        api = servers[0].client
        self._request = fit | {"dataset": api.upload(line_rows())["id"]}
        Shop(api, "films").train()
        train_slopes(api, "moved", 2)

    def __enter__(self):
        hosts = len(self._urls)
        self._pool = ThreadPoolExecutor(len(self._pauses) * hosts)
        self._running = [
            self._pool.submit(self._repeat, action, pause * hosts, home)
            for action, pause in self._pauses.items()
            for home in range(hosts)
        ]
        return self

    def __exit__(self, *_):
        self._done.set()
        self._pool.shutdown()
        for action in self._running:
            action.result()

    def served_since(self, server, moment):
        """Whether every kind of request has succeeded there."""
        return all(self._latest.get((server.url, x), 0) > moment for x in self._pauses)

    def _repeat(self, action, pause, home):
        """After a failure it tries the next server, under the same key."""
        with ExitStack() as stack:
            clients = [stack.enter_context(Client(url)) for url in self._urls]
            for api in clients if self._outages else ():
                api.timeout, api.event_hooks = 5, {"response": [_raise_if_unavailable]}
            host, key = home, fresh()
            while not self._done.wait(pause):
                started = time.monotonic()
                try:
                    action(clients[host], key)
                    self._latest[self._urls[host], action] = started
                    host, key = home, fresh()
                except (httpx.TransportError, _Unavailable) as error:
                    self.failures["a 503" if isinstance(error, _Unavailable) else "no answer"] += 1
                    host = (host + 1) % len(clients)
                except AssertionError as error:
                    self.wrong_answers.append(f"{action.__name__}: {error}")

    def _upload(self, api, key):
        rows = line_rows(50 + next(self._numbers) % 7 * 3_000)
        self.datasets[api.upload(rows, name="drilled")["id"]] = len(rows)

    def _fit(self, api, key):
        queued = ok(api.get("/v1/jobs?state=queued"))["items"]
        if key in self.job_keys or len(queued) < 4 * len(self._urls):
            self.job_keys.add(key)
            headers = {"Idempotency-Key": key}
            response = api.post("/v1/linear/drilled/train", json=self._request, headers=headers)
            assert response.status_code in (200, 202), response.text
            self.jobs[key] = response.json()["id"]

    def _rate(self, api, key):
        ok(Shop(api, "films").tell(user := f"visitor{next(self._numbers)}", "f1", rating=5))
        self.feedback.add(user)

    def _move(self, api, key):
        version = 1 + next(self._numbers) % 2
        self.moves.add(_move_of(ok(api.put(_MOVED, json={"version": version}))))


def _move_of(answer):
    return datetime.fromisoformat(answer["created_at"]), answer["version"]


def _victims(server, kind):
    api = server.api_processes()
    if kind == "worker":
        return [x for x in psutil.Process(server.process.pid).children() if x not in api]
    return api if kind == "api" else server.fits()


def _kill(server, kind):
    """Whether there was one to kill."""
    if kind == "everything":
        server.kill()
        return server.start()
    with suppress(IndexError, psutil.NoSuchProcess):
        _victims(server, kind)[0].kill()
        return True


def kill_at_random(folder, database_url, kinds):
    """Kills a process of each kind in turn, at random times. Returns how much was acknowledged."""
    chance = random.Random(0)
    with Server(folder, database_url, job_attempts=1_000) as server:
        with Traffic([server]) as traffic:
            for kind in kinds:
                time.sleep(chance.uniform(0, 1.2))
                eventually(partial(_kill, server, kind), 90)
            # Kills may come so fast that a kind of request has yet to succeed.
            eventually(partial(traffic.served_since, server, time.monotonic()), 90)
        eventually(server.is_ready)
        wait_for_jobs(server)
        findings, acknowledged = audit([server], traffic)
    assert not any(findings.values()), findings
    return acknowledged


def _everything(api, path, **params):
    items, cursor = [], {}
    while True:
        page = ok(api.get(path, params=params | cursor | {"limit": 1_000}))
        items += page["items"]
        if page["next"] is None:
            return items
        cursor = {"cursor": page["next"]}


def wait_for_jobs(server, meanwhile=lambda: None):
    """A job that never ends is left for `audit` to name."""
    end = time.monotonic() + 180
    while time.monotonic() < end and any(
        _everything(server.client, "/v1/jobs", state=state) for state in schema.ACTIVE
    ):
        meanwhile()
        time.sleep(0.2)


def audit(servers, traffic):
    """Returns what each check found amiss, and how much was acknowledged."""
    api = servers[0].client
    jobs = _everything(api, "/v1/jobs", model="drilled")
    findings = {
        **_audit_jobs(api, traffic, jobs),
        **_audit_uploads(api, traffic),
        **_audit_feedback(servers[0], traffic),
        **_audit_moves(servers, traffic),
        "Wrong answers": traffic.wrong_answers,
    }
    accepted = set(traffic.jobs.values())
    counts = {
        "uploads": traffic.datasets,
        "feedback": traffic.feedback,
        "alias moves": traffic.moves,
    }
    outcomes = Counter(f"jobs {job['state']}" for job in jobs if job["id"] in accepted)
    acknowledged = Counter({name: len(x) for name, x in counts.items()} | outcomes)
    untried = [x for x in (*counts, "jobs succeeded") if not acknowledged[x]]
    return findings | {"Kinds of write never acknowledged": untried}, acknowledged


def _audit_jobs(api, traffic, jobs):
    versions = _everything(api, "/v1/models/drilled/versions")
    published = Counter((x["job"], x["version"]) for x in versions)
    reported = Counter((x["id"], x["version"]) for x in jobs if x["state"] == "succeeded")

    def answers_alike(number):
        first, this = (api.try_predict("drilled", [{"x": 1}], version=n) for n in (1, number))
        return this.is_success and this.json()["predictions"] == ok(first)["predictions"]

    return {
        "Jobs lost": list(set(traffic.jobs.values()) - {x["id"] for x in jobs}),
        "Jobs beyond those submitted": jobs[len(traffic.job_keys) :],
        "Jobs that never ended": [x["id"] for x in jobs if x["state"] in schema.ACTIVE],
        "Jobs that failed, other than by a kill of their fit": [
            x["error"]
            for x in jobs
            if x["state"] == "cancelled" or (x["error"] and x["error"]["code"] != "killed")
        ],
        "Versions published twice, or by a job that did not succeed": list(published - reported),
        "Versions lost or damaged": [
            *(reported - published),
            *(n for n in range(1, len(versions) + 1) if not answers_alike(n)),
        ],
    }


def _audit_uploads(api, traffic):
    stored = {x["id"]: x["rows"] for x in _everything(api, "/v1/datasets", name="drilled")}

    def is_whole(dataset, rows):
        last = api.get(f"/v1/datasets/{dataset}/rows", params={"cursor": rows - 1})
        return last.is_success and [x["x"] for x in last.json()["items"]] == [rows - 1]

    return {
        "Uploads lost": list(traffic.datasets.items() - stored.items()),
        "Uploads stored in part": [x for x, rows in stored.items() if not is_whole(x, rows)],
    }


def _audit_feedback(server, traffic):
    database = open_database(server)
    stored = Counter(database.query(sa.select(schema.feedback.c.user)).scalars())
    database.engine.dispose()
    return {"Feedback lost or stored twice": [x for x in traffic.feedback if stored[x] != 1]}


def _audit_moves(servers, traffic):
    history = _everything(servers[0].client, f"{_MOVED}/history")

    def follows(server):
        def serves_newest():
            return server.client.predict("moved", [{"x": 1}])["version"] == history[0]["version"]

        with suppress(AssertionError):
            return eventually(serves_newest, 10)

    return {
        "Alias moves lost": list(traffic.moves - set(map(_move_of, history))),
        "Servers that missed the last move": [x.url for x in servers if not follows(x)],
    }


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
