"""What an operator sees: the doctor, the vacuum and the metrics."""

import subprocess
from datetime import timedelta

import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from app.db import schema
from app.db.database import Database
from app.operations.doctor import examine
from app.settings import Settings
from app.startup import prepare
from tests.support import drill
from tests.support.harness import FITSERVE, Process, fresh, ok
from tests.support.planted import line_rows


def run(process, command):
    done = subprocess.run(
        [FITSERVE, command], env=process.environment(), capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


def metrics(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {(x.name, *x.labels.values()): x.value for family in families for x in family.samples}


def test_the_doctor_and_the_metrics_name_what_is_wrong(server, api, connect, request):
    before, model = metrics(api), drill.train_slopes(api, fresh(), 2)
    key, database = api.new_key("admin", name="team"), drill.open_database(server)
    request.addfinalizer(database.engine.dispose)
    team = connect(server.url, key["key"])
    dataset = team.upload(line_rows(), name="sales")
    ok(team.put(f"/v1/models/{model}/schedule", json={"cron": "0 3 1 1 *", "dataset": "sales"}))
    database.execute(schema.keys.update().filter_by(id=key["id"]).values(max_storage_bytes=10**6))
    ok(api.delete(f"/v1/keys/{key['id']}"), 204)
    assert api.get("/v1/jobs/absent").status_code == 404
    assert api.get("/v2/models/absent").status_code == 404

    after = metrics(api)
    grown = {name: value - before.get(name, 0) for name, value in after.items()}
    for code in ("job_not_found", "model_not_found"):
        assert grown["fitserve_refused_total", code] == 1
    assert grown["fitserve_schedules", "stopped"] == 1
    assert grown["fitserve_stored_bytes", "versions"] > 0
    used = after["fitserve_key_stored_bytes", key["id"], "team"]
    assert 0 < used < grown["fitserve_stored_bytes", "datasets"]
    assert after["fitserve_key_quota_bytes", key["id"], "team"] == 10**6
    assert min(after[("fitserve_database_bytes",)], after["fitserve_disk_free_bytes", "data"]) > 0

    weights = sa.select(schema.versions.c.blob_id).filter_by(number=2).join(schema.models)
    rows = sa.select(schema.datasets.c.blob_id).filter_by(id=dataset["id"])
    damaged = schema.chunks.c.blob_id.in_(weights.filter_by(name=model).union(rows))
    database.execute(schema.chunks.update().where(damaged).values(checksum=0))
    code, printed = run(server, "doctor")
    ok(api.delete(f"/v1/models/{model}"), 204)
    ok(api.delete(f"/v1/datasets/{dataset['id']}"), 204)
    failures = "".join(x for x in printed.splitlines() if x.startswith("FAIL"))
    assert code == 1
    for text in (f"Version 2 of '{model}' is damaged", dataset["id"], f"'{model}' is stopped"):
        assert text in failures
    assert f"Version 1 of '{model}'" not in failures
    assert "ok    workers    1 alive." in printed


def test_the_doctor_finds_absent_workers_and_another_schema(tmp_path, request):
    prepare(settings := Settings(data_dir=tmp_path), with_admin_key=True)
    database = Database(settings)
    request.addfinalizer(database.engine.dispose)

    def failures():
        return " ".join(f"{x.text} {x.remedy}" for _, x in examine(database, settings) if x.remedy)

    job = {"kind": "train", "model": "m", "family": "linear", "task": "regression", "request": {}}
    job["key_id"] = database.query(sa.select(schema.keys.c.id)).scalar()
    assert "None is alive" in failures()
    database.execute(schema.workers.insert().values(id="w", expires_at=database.clock() + 600))
    assert failures() == ""
    long_ago = schema.now() - timedelta(hours=1)
    database.execute(
        schema.jobs.insert().values(id="j", state="queued", created_at=long_ago, **job)
    )
    assert "Job j of 'm' waits" in failures()
    database.execute(schema.jobs.update().values(state="running", worker_id="gone"))
    assert "Job j of 'm' has lost its worker" in failures()
    for revision, remedy in (("0001", "fitserve migrate"), ("9999", "Upgrade")):
        database.execute(sa.text(f"UPDATE alembic_version SET version_num = '{revision}'"))
        assert remedy in failures()


def test_no_database_is_made_by_looking_for_it(tmp_path):
    code, printed = run(Process(tmp_path, data_dir=tmp_path), "vacuum")
    assert (code, "There is no database" in printed, list(tmp_path.iterdir())) == (1, True, [])
