"""External datasets, with a real Dask scheduler, two worker processes and a local S3 server."""

import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import distributed
import httpx
import numpy as np
import polars as pl
import pyarrow.fs
import pyarrow.parquet
import pytest

from tests.support.harness import Server, eventually, free_port, fresh, ok, refused

ROWS, FILES = 320_000, 4


def generate(count, seed):
    random = np.random.default_rng(seed)
    x, color = random.normal(size=count), random.choice(["red", "green", "blue"], count)
    y = np.where(x + 2 * (color == "red") + random.normal(0, 0.3, count) > 1, "yes", "no")
    return pl.DataFrame({"row_id": np.arange(count) + seed * count, "x": x, "color": color, "y": y})


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, s3_port, dask_port = tmp_path_factory.mktemp("cluster"), free_port(), free_port()
    s3, scheduler = f"http://127.0.0.1:{s3_port}", f"tcp://127.0.0.1:{dask_port}"
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        aws = {"ENDPOINT_URL": s3, "REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}
        for name, value in (
            aws | dict.fromkeys(["ACCESS_KEY_ID", "SECRET_ACCESS_KEY"], "test")
        ).items():
            patch.setenv(f"AWS_{name}", value)

        def start(program, *arguments):
            log = stack.enter_context((folder / f"{fresh()}.log").open("wb"))
            command = [Path(sys.executable).with_name(program), *map(str, arguments)]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
            )
            stack.callback(process.kill)

        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        start("moto_server", "-H", "127.0.0.1", "-p", s3_port)
        start("dask", "scheduler", "--port", dask_port, *local)
        for _ in range(2):
            start("dask", "worker", scheduler, "--nthreads", 1, "--no-nanny", *local)
        roots = f"{folder / 'shared'},s3://tables/open"
        server = stack.enter_context(Server(folder, external_roots=roots, dask_scheduler=scheduler))

        def bucket_is_made():
            with suppress(httpx.TransportError):
                return httpx.put(f"{s3}/tables").is_success

        eventually(bucket_is_made)
        (folder / "shared").mkdir()
        bucket = pyarrow.fs.S3FileSystem(endpoint_override=s3, region="us-east-1")
        for i in range(FILES):
            table, path = generate(ROWS // FILES, i).to_arrow(), f"tables/open/sales/{i}.parquet"
            pyarrow.parquet.write_table(table, path, 40_000, filesystem=bucket)
        server.scheduler = scheduler
        yield server


def register(api, location):
    return api.post("/v1/datasets/external", json={"location": str(location)})


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_training_and_scoring_run_on_both_workers(site):
    api, model = site.client, fresh()
    dataset = ok(register(api, "s3://tables/open/sales"), 201)
    assert dataset["rows"] == ROWS
    refused(api.try_upload(b"x\n1", append_to=dataset["id"]), 422, "not_appendable", "external")
    with distributed.Client(site.scheduler) as cluster:
        cluster.wait_for_workers(2)
        with distributed.get_task_stream(cluster) as stream:
            version = api.train(
                "xgboost", model, dataset=dataset["id"], target="y", params={"n_estimators": 25}
            )
            result = api.run(
                model, "score", dataset=dataset["id"], keep=["row_id"], format="parquet"
            )
    for task in ("encode", "score_piece"):
        assert len({x["worker"] for x in stream.data if task in str(x["key"])}) == 2

    assert version["rows"]["sampled"] < version["rows"]["learned_from"] == ROWS
    assert version["rows"]["train"] == pytest.approx(0.6 * ROWS, rel=0.02)
    assert version["metrics"]["test"]["accuracy"] > 0.93
    scored = pl.read_parquet(api.get(result["url"]).content)
    last = generate(ROWS // FILES, FILES - 1).tail(500)
    assert scored["row_id"].cast(int).to_list() == list(range(ROWS))
    assert (
        scored["prediction"].tail(500).to_list()
        == api.predict(model, last.to_dicts())["predictions"]
    )
    assert api.evaluate(model, rows=last.to_dicts())["rows_seen_in_training"] == 500


def test_only_files_under_a_root_are_read(site):
    api, shared = site.client, site.folder / "shared"
    generate(100, 0).write_parquet(private := site.folder / "private.parquet")
    (shared / "links").mkdir()
    (shared / "links/a.parquet").symlink_to(private)
    for location in (
        private,
        shared / "../private.parquet",
        shared / "links",
        "s3://tables/open2",
        "s3://tables/open/../x",
    ):
        refused(register(api, location), 422, "location_not_allowed")

    generate(100, 0).write_parquet(path := shared / "small.parquet")
    dataset = ok(register(api, path), 201)
    assert (
        api.train("logistic", fresh(), dataset=dataset["id"], target="y")["rows"]["learned_from"]
        == 100
    )
    os.utime(path, (0, 0))
    refused(api.get(f"/v1/datasets/{dataset['id']}/rows"), 409, "dataset_changed")
    job = ok(api.submit("xgboost", fresh(), 120, dataset=dataset["id"], target="y"))
    assert job["error"]["code"] == "dataset_changed"


def test_a_folder_is_read_as_pyarrow_reads_it(site):
    api, folder, frame = site.client, site.folder / "shared/split", generate(100, 0)
    pyarrow.parquet.write_to_dataset(frame.to_arrow(), folder, partition_cols=["color"])
    for stray in ("_temporary/0/a.parquet", ".staging/a.parquet"):
        frame.write_parquet(folder / stray, mkdir=True)
    (folder / "README.md").write_text("About it")
    dataset = ok(register(api, folder), 201)
    assert sorted(api.rows_of(dataset), key=lambda x: x["row_id"]) == [
        row | {"y": row["y"] == "yes"} for row in frame.to_dicts()
    ]
    assert "README.md" in dataset["warnings"][0]

    frame.drop("color").with_columns(extra=1).write_parquet(folder / "color=red/later")
    dataset = ok(register(api, folder), 201)
    assert {row["extra"] for row in api.rows_of(dataset)} == {None, 1}
    (folder / "color=red/cut.parquet").write_bytes(b"PAR1")
    refused(register(api, folder), 422, "unreadable_file", "cut.parquet")
