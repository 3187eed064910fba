"""Upload, evaluation, batch scoring and the command line, on a small table and a large one."""

import json
import os
import subprocess
from functools import partial

from benchmarks import rig
from benchmarks.boosted import SETTINGS, TRAINING_ROWS, as_csv, generate, save_for_peers, train
from tests.support.harness import ADMIN_KEY, FITSERVE

SIZES = (1_000, 500_000)
STEPS = ("Upload", "Evaluate", "Score and download")


def measure(api, peers, path):
    """For each step: our seconds, and those of each peer."""
    content = path.read_bytes()
    dataset = api.upload(content)["id"]
    steps = [
        lambda: api.upload(content),
        lambda: api.evaluate("m", dataset=dataset),
        lambda: api.get(api.run("m", "score", dataset=dataset)["url"]).raise_for_status(),
    ]
    for number, step in enumerate(steps):
        calls = [partial(rig.fastest, step, 1), *(partial(x, number, path) for x in peers)]
        yield rig.best_in_turns(min, calls, 3 if len(content) > 2**20 else 7)


def command_seconds(*command, **variables):
    options = {"env": os.environ | variables, "check": True, "capture_output": True}
    return rig.fastest(lambda: subprocess.run(command, **options), runs=2)


def commands(server, scratch, path):
    """Ours, MLflow's and a script's seconds to score a file."""
    output, mlflow = scratch / "scored.csv", rig.peer_python("mlflow").with_name("mlflow")
    # MLflow's model takes no further column.
    lines = (line.rpartition(",")[0] for line in path.read_text().splitlines())
    (inputs := scratch / "inputs.csv").write_text("\n".join(lines))
    options = ["-m", scratch / "saved", "--env-manager", "local", "-t", "csv"]
    script = [rig.peer_python("libraries"), rig.PEERS / "score_file.py", scratch / "model.json"]
    connection = {"FITSERVE_URL": server.url, "FITSERVE_KEY": ADMIN_KEY}
    return [
        command_seconds(FITSERVE, "predict", "m", inputs, output, **connection),
        command_seconds(mlflow, "models", "predict", *options, "-i", inputs, "-o", output),
        command_seconds(*script, inputs, output),
    ]


def run(data, scratch):
    save_for_peers(scratch)
    rig.run_peer("mlflow", "save_mlflow.py", scratch / "model.json", scratch / "saved")
    x, y = generate(max(SIZES))
    paths = [scratch / f"{size}.csv" for size in SIZES]
    for size, path in zip(SIZES, paths, strict=True):
        path.write_bytes(as_csv(x[:size], y[:size]))
    with rig.service(scratch) as server:
        train(server.client, *generate(TRAINING_ROWS))
        training = scratch / "train.csv", json.dumps(SETTINGS)
        with (
            rig.peer_process("h2o", "jobs_h2o.py", *training) as h2o,
            rig.peer_process("libraries", "jobs_bare.py", scratch / "model.json") as bare,
            rig.table("Seconds", "Rows", "fitserve", "H2O", "Libraries, no service") as add,
        ):
            for size, path in zip(SIZES, paths, strict=True):
                for step, seconds in zip(
                    STEPS, measure(server.client, [h2o, bare], path), strict=True
                ):
                    add(step, f"{size:,}", *seconds)
        typed = [commands(server, scratch, path) for path in paths]
    rig.show(
        ["Rows scored by command, seconds", "`fitserve predict`", "MLflow's", "A script"],
        *([f"{size:,}", *seconds] for size, seconds in zip(SIZES, typed, strict=True)),
    )
