"""Jobs: waiting, events, idempotence, and every way in which a process can die."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import sqlalchemy as sa

from app.db import schema
from tests.conftest import SECOND_DATABASE, on_second_database
from tests.support.drill import open_database, shorten
from tests.support.harness import Process, Server, eventually, fresh, ok, refused
from tests.support.planted import ENDLESS, line_rows, mixed_rows

QUICK = {"rows": line_rows(), "target": "y"}
SLOW = QUICK | {"params": ENDLESS}


def start_fit(server, model=None):
    api = server.client
    job = ok(api.submit("linear", model or fresh(), **SLOW), 202)
    eventually(lambda: api.job(job)["progress"] > 0, 60)
    return job


def test_a_job_is_accepted_and_then_followed(api):
    response = api.submit("linear", model := fresh(), **QUICK)
    job = ok(response, 202)
    assert response.headers["location"] == f"/v1/jobs/{job['id']}"
    expected = {"kind": "train", "state": "queued", "progress": 0, "model": model}
    assert job.items() >= (expected | dict.fromkeys(["version", "result", "error"])).items()
    done = api.job(job, wait=60)
    assert (done["state"], done["progress"], done["version"]) == ("succeeded", 1, 1)
    assert done["result"]["metrics"]["test"]["rmse"] < 1e-6
    refused(api.post(f"/v1/jobs/{job['id']}/cancel"), 409, "job_ended")


def test_losses_stream_while_the_fit_runs(api):
    job = ok(api.submit("linear", fresh(), wait=0.05, **SLOW), 202)
    costs, names = [], []
    with api.stream("GET", f"/v1/jobs/{job['id']}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        for line in stream.iter_lines():
            field, _, value = line.partition(": ")
            if field == "event":
                names.append(value)
            elif field == "data" and "cost" in (data := json.loads(value)).get("losses", {}):
                costs.append(data["losses"]["cost"])
                if len(costs) == 5:
                    ok(api.post(f"/v1/jobs/{job['id']}/cancel"))
    assert costs[-1] < costs[0]
    assert (names[0], names[-1], data["state"]) == ("progress", "end", "cancelled")


def test_a_resubmission_gets_the_same_job(api):
    path, headers = f"/v1/linear/{(model := fresh())}/train?wait=60", {"Idempotency-Key": fresh()}
    with ThreadPoolExecutor(4) as pool:
        jobs = list(pool.map(lambda _: ok(api.post(path, json=QUICK, headers=headers)), range(4)))
    assert len({job["id"] for job in jobs}) == 1
    assert ok(api.get(f"/v1/models/{model}"))["versions"] == [1]
    assert len(ok(api.get("/v1/datasets", params={"name": f"{model}-train"}))["items"]) == 1
    refused(
        api.post(path, json=QUICK | {"seed": 1}, headers=headers), 422, "idempotency_key_reused"
    )


def test_five_fits_at_once_get_five_numbers(api):
    model = fresh()
    with ThreadPoolExecutor(5) as pool:
        versions = pool.map(lambda _: api.train("linear", model, **QUICK)["version"], range(5))
    assert sorted(versions) == [1, 2, 3, 4, 5]


def test_a_timeout_ends_the_fit(server):
    job = ok(server.client.submit("linear", fresh(), 60, **SLOW, timeout_seconds=0.5))
    assert (job["state"], job["error"]["code"]) == ("failed", "timeout")
    assert not server.fits()


@pytest.mark.parametrize(
    ("server", "number", "code"),
    [("sqlite", signal.SIGSEGV, "crashed"), (SECOND_DATABASE, signal.SIGKILL, "killed")],
    indirect=["server"],
)
def test_a_dead_fit_fails_its_job_and_nothing_else(server, number, code):
    api = server.client
    victim = start_fit(server)
    (process,) = server.fits()
    bystander = start_fit(server)
    process.send_signal(number)
    error = api.job(victim, wait=30)["error"]
    assert error["code"] == code
    assert number.name in error["detail"]
    assert api.train("linear", fresh(), **QUICK)["version"] == 1
    assert api.job(bystander)["state"] == "running"
    ok(api.post(f"/v1/jobs/{bystander['id']}/cancel"))
    eventually(lambda: not server.fits())


def test_quick_jobs_share_a_process_that_may_die_between_them(server):
    api = server.client
    api.train("linear", model := fresh(), **QUICK)

    def process_after_evaluating(rows):
        assert api.evaluate(model, rows=line_rows()[:rows])["rows"] == rows
        eventually(lambda: not server.fits())
        return server.job_processes()

    # On a busy machine a job may take too long for its process to stay.
    def shared():
        first = process_after_evaluating(20)
        return first == process_after_evaluating(30) and first

    (spare,) = eventually(shared)
    spare.kill()
    eventually(lambda: not spare.is_running())
    assert spare not in process_after_evaluating(25)


def test_a_fit_in_a_used_process_gives_the_version_of_a_new_one(shared_server):
    server, request = shared_server("sqlite"), {"rows": mixed_rows(100), "target": "amount"}
    request |= {"params": {"n_estimators": 5}, "split": {"folds": 0}}

    def metrics_of_both():
        for process in server.job_processes():
            process.kill()
        eventually(lambda: not server.job_processes())
        new = server.client.train("forest", fresh(), **request)["metrics"]
        spare = server.job_processes()
        server.client.train("forest", fresh(), **request, seed=1)
        used = server.client.train("forest", fresh(), **request)["metrics"]
        eventually(lambda: not server.fits())
        return spare and spare == server.job_processes() and (new, used)

    new, used = eventually(metrics_of_both)
    assert used == new


def test_a_fit_over_the_memory_limit_fails(tmp_path):
    with Server(tmp_path, job_memory="10MB") as server:
        job = ok(server.client.submit("linear", fresh(), 60, **SLOW))
        assert job["error"]["code"] == "out_of_memory"


def test_jobs_survive_kill_9_of_everything(tmp_path):
    with Server(tmp_path, worker_slots=1, max_queued_jobs=2) as server:
        api = server.client
        # The second takes the lane for small jobs. A search never does, and so it waits.
        running = [start_fit(server, "kept") for _ in range(2)]
        waits = QUICK | {"search": {"params": {"l2": [0]}}}
        queued, dropped = (ok(api.submit("linear", "kept", **waits), 202) for _ in range(2))
        refused(api.submit("linear", "kept", **waits), 429, "queue_full")
        assert ok(api.post(f"/v1/jobs/{dropped['id']}/cancel"))["state"] == "cancelled"
        for job in running:
            shorten(server, job)
        assert [api.job(x)["state"] for x in (*running, queued)] == ["running", "running", "queued"]
        server.kill()
        server.start()
        states = [api.job(job, wait=90)["state"] for job in (*running, queued, dropped)]
        assert states == ["succeeded", "succeeded", "succeeded", "cancelled"]
        assert ok(api.get("/v1/models/kept"))["versions"] == [1, 2, 3]


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_job_that_kills_its_workers_is_given_up_and_no_process_outlives_the_first(tmp_path):
    with Server(tmp_path, job_attempts=2) as server:
        job = start_fit(server)
        # A clean stop is not held against the job.
        server.restart()
        for _ in range(2):
            (fit,) = eventually(server.fits)
            fit.parent().parent().kill()
            eventually(lambda: not server.fits())
        assert server.client.job(job, wait=60)["error"]["code"] == "interrupted"

        start_fit(server)
        others = server.descendants()
        server.process.kill()
        eventually(lambda: not any(map(alive, others)), 10)


@on_second_database
def test_another_worker_takes_over(server, request):
    api, database = server.client, open_database(server)
    request.addfinalizer(database.engine.dispose)
    usual = database.query(database.living_workers()).scalar_one()
    url = server.settings["database_url"]
    with Process(server.folder, url, "worker", worker_expiry_seconds=3) as doomed:
        eventually(lambda: len(database.query(database.living_workers()).all()) == 2, 90)
        # The usual worker has two slots, so one of these must go to the other.
        ids = [ok(api.submit("linear", fresh(), **SLOW), 202)["id"] for _ in range(3)]
        request.addfinalizer(lambda: [api.post(f"/v1/jobs/{x}/cancel") for x in ids])
        columns = schema.jobs.c
        taken = sa.select(columns.id).where(columns.id.in_(ids), columns.worker_id != usual)
        job = {"id": eventually(lambda: database.query(taken).scalar())}
        for other in set(ids) - {job["id"]}:
            ok(api.post(f"/v1/jobs/{other}/cancel"))
        eventually(lambda: api.job(job)["progress"] > 0, 90)
        shorten(server, job)
        assert api.job(job)["state"] == "running"
        doomed.kill()
    assert api.job(job, wait=90)["version"] == 1
    assert database.query(taken.filter_by(id=job["id"])).scalar() is None
