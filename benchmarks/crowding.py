"""What one-row callers feel when the service is busy."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import rig
from benchmarks.boosted import TRAINING_ROWS, as_rows, generate, train
from tests.support.harness import eventually, ok


def run(data, scratch):
    x, y = generate(TRAINING_ROWS)
    with rig.service(scratch) as server:
        api, url = server.client, f"{server.url}/v1/models/m/predict"
        dataset = train(api, x, y)["dataset"]
        api.predict("m", as_rows(x[:1])["rows"])

        def one_row():
            return rig.load(url, scratch, as_rows(x[:1]), connections=1, seconds=4, runs=1).p99_ms

        (other := scratch / "other").mkdir()
        large = json.dumps(as_rows(x[:10_000])).encode()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(rig.load, url, other, large, connections=1, seconds=6, runs=1)
            time.sleep(1)
            beside_large = one_row()

        endless = {"n_estimators": 20_000, "early_stopping_rounds": None}
        job = api.submit("xgboost", "long", dataset=dataset, target="y", params=endless).json()
        eventually(server.fits)
        time.sleep(1)
        beside_fit = one_row()
        assert api.job(job)["state"] == "running"
        ok(api.post(f"/v1/jobs/{job['id']}/cancel"))
        rig.show(
            ["One row on one connection", "p99, ms"],
            ["While a fit runs", beside_fit],
            ["Beside 10,000-row requests", beside_large],
        )
