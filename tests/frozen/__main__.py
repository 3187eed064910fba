"""Freeze a database with the release that is checked out: python -m tests.frozen NAME

NAME.db.xz is the database, and NAME.json has requests with the answers that this release gave.
Files here are never rewritten.
"""

import json
import lzma
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.harness import Server, ok
from tests.support.planted import GENRES, PLANTED, line_rows, mixed_rows, rating_rows
from tests.support.shop import Shop

_SMALL = {
    "forest": {"n_estimators": 3},
    "neural": {"layers": [8]},
    "content": {"layers": [8], "epochs": 2},
    "auto": {"max_members": 2},
}
_WITHOUT_EXPLANATIONS = ("conv", "collaborative", "content", "rl")


class Recorder:
    """Notes each request with its answer."""

    def __init__(self, api):
        self.api, self.calls = api, []

    def __call__(self, path, body=None, method="POST", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        answer = ok(self.api.request(method, path, json=body, headers=headers))
        call = {"method": method, "path": path, "body": body, "headers": headers}
        self.calls.append(call | {"answer": answer})
        return answer

    def get(self, path, **headers):
        return self(path, method="GET", **headers)

    def job(self, model, action, body):
        """Only the result is the same when a job runs again."""
        job = self(f"/v1/models/{model}/{action}?wait=90", body)
        assert job["state"] == "succeeded", job
        self.calls[-1]["answer"] = {"result": job["result"]}


def european_file(count, seed):
    """Tags, decimal commas, dates with the day first and a time, and -999 for missing."""
    lines = ["tags;price;seen;note;amount"]
    for i, row in enumerate(mixed_rows(count, seed)):
        tags = "|".join(GENRES[j] for j in range(4) if (i + 1) >> j & 1)
        price = "-999" if i % 9 == 0 else f"{row['x'] + 5:.2f}".replace(".", ",")
        seen = f"{i % 28 + 1:02}/{i % 12 + 1:02}/2024 {i % 24:02}:30"
        amount = f"{row['amount'] + 3 * ('Drama' in tags):.3f}".replace(".", ",")
        lines.append(";".join([tags, price, seen, row["note"], amount]))
    return "\n".join(lines).encode()


def every_family(api, record):
    for case in PLANTED:
        body = case.body(api) | {"split": {"folds": 0}}
        body["params"] = body.get("params", {}) | _SMALL.get(case.family, {})
        dataset = api.train(case.family, case.id, **body)["dataset"]
        rows = {"rows": case.rows(seed=1)[:3]}
        record(f"/v1/models/{case.id}/predict", rows)
        if case.family not in _WITHOUT_EXPLANATIONS:
            record(f"/v1/models/{case.id}/predict?explain=true", rows)
        record.job(case.id, "evaluate", {"dataset": dataset})


def tags_and_dates(api, record):
    dataset = api.upload(european_file(300, 0), missing="-999")["id"]
    row = {"tags": ["Drama", "Action"], "price": "4,5", "seen": "03/04/2024", "note": "great"}
    rows = [row, row | {"tags": "Horror", "price": -999, "seen": None}]
    transforms = [{"op": "log", "columns": ["price"]}]
    for family, params in (("linear", {"degree": 2}), ("xgboost", {})):
        model, params = f"tags-{family}", params | {"transforms": transforms}
        api.train(family, model, dataset=dataset, target="amount", params=params)
        record(f"/v1/models/{model}/predict?explain=true", {"rows": rows})
        record.job(model, "evaluate", {"dataset": dataset})


def shop(api, record, family):
    users = api.upload([{"user": f"u{i}", "age": 20 + i % 40} for i in range(80)])["id"]
    tables = {"users": users} if family == "content" else {}
    films = Shop(api, f"shop-{family}")
    films.train(family, rows=rating_rows(), params=_SMALL.get(family, {}), **tables)
    ok(api.patch(films.base, json={"public_fields": ["title"]}))
    for user, item in (("u1", "f2"), ("u1", "f6"), ("u2", "f3"), ("new", "f4")):
        ok(films.tell(user, item, rating=5))
    ok(films.tell("u1", films.items(user="u1")[0], dismissed=True))
    ok(api.delete(f"{films.base}/feedback?user=u1&item=f6"), 204)
    ok(films.patch({"item": "f5", "hidden": True}, {"item": "f99", "genres": ["Comedy", "Drama"]}))
    ok(api.delete(f"{films.base}/users/u2"))
    for user in ("u1", "u2", "u3", "new"):
        record(f"{films.base}/recommendations", {"user": user, "fields": ["title"]})
        record.get(f"{films.base}/history?user={user}")
    for path in ("items/f5", "items/f99", "similar?item=f1", "popular?filter=genres:Comedy"):
        record.get(f"{films.base}/{path}")


def canary(api, record):
    search = {"params": {"l2": [0, 10]}}
    api.train("linear", "canary", rows=line_rows(), target="y")
    api.train("linear", "canary", rows=line_rows(90), target="y", search=search)
    move = {"version": 1, "canary": {"version": 2, "share": 0.5}}
    ok(api.put("/v1/models/canary/aliases/live", json=move))
    key = api.new_key("predict", models=["canary"])["key"]
    for caller in "abcdef":
        headers = {"X_Routing_Key": caller, "Authorization": f"Bearer {key}"}
        record("/v1/models/canary/predict", {"rows": [{"x": 2}]}, **headers)
    record.get("/v1/models/canary/aliases/live/history")
    new = {"rows": [{"x": x + 0.5, "y": 3 * x} for x in range(40)]}
    api.run("canary", "compare", versions=[1, 2], **new)
    api.run("canary", "diagnose", version=1)
    return api.run("canary", "score", version=1, **new)["url"]


def everything_stored(api, record):
    for model in ok(api.get("/v1/models?limit=1000"))["items"]:
        for number in record.get(f"/v1/models/{model['name']}")["versions"]:
            record.get(f"/v1/models/{model['name']}/versions/{number}")
    for dataset in ok(api.get("/v1/datasets?limit=1000"))["items"]:
        record.get(f"/v1/datasets/{dataset['id']}")
        record.get(f"/v1/datasets/{dataset['id']}/rows?limit=5")
    for job in {x["kind"]: x for x in ok(api.get("/v1/jobs?limit=1000"))["items"]}.values():
        record.get(f"/v1/jobs/{job['id']}")


def freeze(folder, base):
    with Server(folder) as server:
        api, record = server.client, Recorder(server.client)
        every_family(api, record)
        tags_and_dates(api, record)
        shop(api, record, "collaborative")
        shop(api, record, "content")
        output = canary(api, record)
        everything_stored(api, record)
        files = {output: api.get(output).text}
        daily = api.upload(line_rows(), name="daily")["id"]
        api.train("linear", "scheduled", dataset=daily, target="y")
    # With no worker, the job stays queued and the schedule due until the database is opened.
    with Server(folder, None, "--no-worker") as server:
        api = server.client
        job = ok(api.submit("linear", "queued", rows=line_rows(), target="y"), 202)["id"]
        api.upload([row | {"y": -row["y"]} for row in line_rows(200)], name="daily")
        schedule = {"cron": "* * * * * *", "dataset": "daily"}
        ok(api.put("/v1/models/scheduled/schedule", json=schedule))
    with closing(sqlite3.connect(folder / "data/fitserve.db")) as database:
        database.execute("DELETE FROM job_events")
        database.commit()
        database.execute("VACUUM INTO ?", [str(copy := folder / "copy")])
    with Path(f"{base}.db.xz").open("xb") as file:
        file.write(lzma.compress(copy.read_bytes()))
    frozen = {"job": job, "scheduled": "scheduled", "files": files, "calls": record.calls}
    Path(f"{base}.json").write_text(json.dumps(frozen, separators=(",", ":")) + "\n")


with tempfile.TemporaryDirectory() as scratch:
    freeze(Path(scratch), Path(__file__).with_name(sys.argv[1]))
