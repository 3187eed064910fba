"""Freeze a database for the release that is checked out: python -m tests.frozen NAME

It has a version of every family, feedback, and a queued job. Files here are never rewritten.
"""

import json
import lzma
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.harness import Server, ok
from tests.planted import PLANTED, line_rows
from tests.shop import Shop

_SMALL = {
    "forest": {"n_estimators": 3},
    "neural": {"layers": [8]},
    "content": {"layers": [8], "epochs": 2},
    "auto": {"max_members": 2},
}
base = Path(__file__).with_name(sys.argv[1])

with tempfile.TemporaryDirectory() as folder:
    with Server(folder) as server:
        api, calls = server.client, []
        for case in {case.family: case for case in reversed(PLANTED)}.values():
            body = case.body(api) | {"split": {"folds": 0}}
            body["params"] = body.get("params", {}) | _SMALL.get(case.family, {})
            api.train(case.family, case.family, **body)
            calls.append([f"/v1/models/{case.family}/predict", {"rows": case.rows(seed=1)[:3]}])
        shop = Shop(api, "collaborative")
        ok(shop.tell("u1", "f2", rating=5))
        ok(shop.patch({"item": "f5", "hidden": True}))
        calls += [
            [f"/v1/models/{name}/recommendations", {"user": "u1"}]
            for name in ("collaborative", "content")
        ]
        answers = [
            {"path": path, "body": body, "answer": ok(api.post(path, json=body))}
            for path, body in calls
        ]
    with Server(folder, None, "--no-worker") as server:
        job = ok(server.client.submit("linear", "queued", rows=line_rows(), target="y"), 202)
    with closing(sqlite3.connect(Path(folder) / "data/fitserve.db")) as database:
        database.execute("DELETE FROM job_events")
        database.commit()
        database.execute("VACUUM INTO ?", [str(copy := Path(folder) / "copy")])
    with Path(f"{base}.db.xz").open("xb") as file:
        file.write(lzma.compress(copy.read_bytes()))
    Path(f"{base}.json").write_text(json.dumps({"job": job["id"], "calls": answers}) + "\n")
