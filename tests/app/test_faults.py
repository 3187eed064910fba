"""The fault drill, briefly, and faults of the disk."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import sqlalchemy as sa

from app.db import schema
from app.db.database import Database
from app.jobs.queue.durable import Producer
from app.settings import Settings
from tests.conftest import POSTGRES_URL, on_second_database
from tests.support import drill
from tests.support.harness import Server, eventually, fresh, ok, refused
from tests.support.planted import line_rows
from tests.support.postgres import PGBOUNCER, Postgres, binaries, pooled


# The jobs' tests kill a worker on SQLite, and the benchmarks kill every kind on both.
@pytest.mark.parametrize(
    ("database_url", "kinds"),
    [("sqlite", ["fit", "api"]), ("postgres", ["worker", "fit"])],
    indirect=["database_url"],
)
def test_random_kills_lose_nothing(tmp_path, database_url, kinds):
    acknowledged = drill.kill_at_random(tmp_path, database_url, kinds)
    assert min(acknowledged[x] for x in ("uploads", "feedback", "jobs succeeded")) > 0


own_postgres = pytest.mark.skipif(
    not (POSTGRES_URL and binaries()), reason="needs Postgres: set FITSERVE_TEST_POSTGRES_URL"
)


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as postgres:
        yield postgres


@own_postgres
def test_postgres_stops_and_comes_back(tmp_path, postgres):
    assert drill.stop_postgres(tmp_path, postgres, seconds=5) > 5


@own_postgres
def test_calls_to_a_frozen_postgres_fail_until_it_thaws(tmp_path, postgres):
    settings = Settings(data_dir=tmp_path, database_url=postgres.url, database_timeout_seconds=3000)
    database, one = Database(settings), sa.select(1)

    def answers():
        with suppress(sa.exc.OperationalError):
            return database.query(one).scalar()

    with database.snapshot() as connection, postgres.frozen():
        with pytest.raises(sa.exc.OperationalError, match="silent"):
            connection.execute(one)
        assert not answers()
    eventually(answers)
    database.engine.dispose()


@own_postgres
@pytest.mark.skipif(not PGBOUNCER, reason="needs a pooler: install pgbouncer")
def test_postgres_behind_a_pooler_freezes_and_thaws(tmp_path, postgres):
    with ExitStack() as stack:
        url = stack.enter_context(pooled(postgres.new_database()))
        # A call that waited for this timeout would outlast the test's client.
        server = stack.enter_context(Server(tmp_path, url, database_timeout_seconds=3_000))
        api, clients = server.client, stack.enter_context(ThreadPoolExecutor(30))
        api.timeout = 60
        drill.train_slopes(api, "m", 1)
        expected = api.predict("m", [{"x": 1}])
        list(clients.map(lambda _: api.new_key("predict"), range(120)))
        with postgres.frozen():
            for answer in clients.map(api.get, ["/readyz", "/v1/jobs", "/v1/datasets"] * 20):
                refused(answer, 503, "database_unavailable")
            assert api.predict("m", [{"x": 1}]) == expected
            assert len(api.predict("m", [{"x": 1}] * 5_000)["predictions"]) == 5_000
            assert "fitserve_database_up 0" in api.get("/metrics").text
        eventually(server.is_ready)
        assert api.train("linear", "m", rows=line_rows(), target="y")["version"] == 2
        assert not server.errors()


@on_second_database
def test_a_job_runs_though_the_answer_to_its_dequeue_was_lost(server, api):
    model = drill.train_slopes(api, fresh(), 1)
    job = ok(api.post(f"/v1/models/{model}/evaluate?wait=100", json={"rows": line_rows()}))
    database = drill.open_database(server)
    worker = database.query(database.living_workers()).scalar_one()
    workflows = "workflow_status" if database.is_sqlite else "dbos.workflow_status"
    take = f"UPDATE {workflows} SET status = 'PENDING', executor_id = :worker"
    queue = Producer(database, None)
    with database.write() as connection:
        connection.execute(schema.jobs.update().filter_by(id=job["id"]).values(state="queued"))
        queue.enqueue(connection, job["id"])
        connection.execute(sa.text(f"{take} WHERE status = 'ENQUEUED'"), {"worker": worker})
    database.engine.dispose()
    assert api.job(job, wait=60)["state"] == "succeeded"


def test_damaged_weights_affect_their_version_alone(server):
    model, database = drill.train_slopes(server.client, fresh(), 2), drill.open_database(server)
    second = sa.select(schema.versions.c.blob_id).filter_by(number=2).join(schema.models)
    damaged = schema.chunks.c.blob_id.in_(second.filter_by(name=model))
    assert database.execute(schema.chunks.update().where(damaged).values(checksum=0))
    database.engine.dispose()
    # The errors go to this one's log.
    with server.second_api() as other:
        api, base = other.client, f"/v1/models/{model}"
        refused(api.try_predict(model, [{"x": 1}], version=2), 500, "stored_data_damaged", "backup")
        refused(api.put(f"{base}/aliases/live", json={"version": 2}), 500, "stored_data_damaged")
        assert api.predict(model, [{"x": 1}])["version"] == 1
        ok(api.delete(f"{base}/versions/2"), 204)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(path):
    with pytest.raises(OSError, match="No space"), path.open("ab", buffering=0) as file:  # noqa: PT012
        while True:
            file.write(bytes(2**16))


def test_a_full_disk_refuses_writes_and_loses_nothing(tmp_path, small_disk, connect):
    with Server(tmp_path, data_dir=small_disk) as server:
        api, filler = server.client, small_disk / "filler"
        drill.train_slopes(api, "m", 2)
        drill.train_slopes(api, "other", 1)
        lines = b"\n".join(os.urandom(32).hex().encode() for _ in range(2**15))
        dataset, key = api.upload(b"code\n" + lines), api.new_key("predict")
        job = ok(api.get("/v1/jobs"))["items"][0]

        def keep_full():
            """As another program would, which takes whatever is freed."""
            fill(filler)
            assert api.predict("m", [{"x": 1}])["version"] == 1
            refused(api.try_upload(line_rows()), 507, "disk_full")
            refused(api.submit("linear", "m", rows=line_rows(), target="y"), 507, "disk_full")
            fill(filler)

        keep_full()
        # More than the log holds, so it must be used in turns.
        for _ in range(80):
            ok(api.delete(f"/v1/keys/{api.new_key('predict')['id']}"), 204)
        ok(api.delete(f"/v1/keys/{key['id']}"), 204)
        ok(api.delete("/v1/models/m/versions/2"), 204)
        assert 'fitserve_refused_total{code="disk_full"} 2' in api.get("/metrics").text
        assert "Starting another" not in server.log.read_text()
        server.stop()
        fill(filler)
        server.start()
        keep_full()
        refused(connect(server.url, key["key"]).try_predict("m", [{"x": 1}]), 401, "key_invalid")
        for path in (f"jobs/{job['id']}", "models/other", f"datasets/{dataset['id']}"):
            ok(api.delete(f"/v1/{path}"), 204)
        filler.unlink()
        assert api.train("linear", "m", rows=line_rows(), target="y")["version"] == 3
        assert (small_disk / "fitserve.db-reserve").stat().st_size > 0
        assert not server.errors()
