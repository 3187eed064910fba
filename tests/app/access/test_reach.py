"""Nothing that a limited key does changes what another model learns from, serves or is judged on.

The routes come from the OpenAPI document, so a new one fails here until it has a case.
"""

import re
from collections import defaultdict

from models.catalog import FAMILIES
from tests.support.harness import eventually, fresh, ok, refused, to_csv
from tests.support.pictures import image_rows
from tests.support.planted import film_rows, line_rows, rating_rows
from tests.support.shop import Shop

QUICK = {"split": {"folds": 0}, "refit": False}
SMALL = {"params": {"factors": 4, "iterations": 2}}
PLAN_AS_USER = {"user": "plan", "item": "item", "rating": "rating"}


def table(seed=0):
    plans = ["monthly", "yearly", "free"]
    return [row | {"plan": plans[int(row["user"][1:]) % 3]} for row in rating_rows(seed)]


class Victim:
    """A team with a recommender and a regression, on tables that another team has too."""

    def __init__(self, api, connect):
        self.admin, self.shop, self.churn, self.nightly = api, Shop(api), fresh(), fresh()
        self.tables = {
            "shared": api.upload(table())["id"],
            "items": api.upload(film_rows())["id"],
            "holdout": api.upload(table(1))["id"],
            "nightly": api.upload(table(), name=self.nightly)["id"],
        }
        self.models = [self.shop.model, self.churn]
        self.api = connect(api.base_url, (key := api.new_key("train", models=self.models))["key"])
        self.shop.train(dataset=self.tables["shared"], items=self.tables["items"], **QUICK, **SMALL)
        ok(self.shop.tell("u1", "f2", rating=5))
        self.key_id, self.learned = key["id"], self.learn()
        self.job = ok(self.api.get("/v1/jobs"))["items"][0]["id"]
        schedule = {"cron": "0 0 29 2 *", "dataset": self.nightly}
        ok(api.put(f"/v1/models/{self.churn}/schedule", json=schedule))

    def learn(self):
        """The reports of new trainings and evaluations."""
        shared, holdout = ({"dataset": self.tables[x]} for x in ("shared", "holdout"))
        features = {"target": "rating", "features": ["plan", "item"], "task": "regression"}
        versions = [
            self.shop.train(**shared, items=self.tables["items"], **QUICK, **SMALL).version,
            self.admin.train("tree", self.churn, **shared, **features, **QUICK),
        ]
        reports = [{x: y[x] for x in ("rows", "metrics", "warnings")} for y in versions]
        return reports + [self.admin.evaluate(x, **holdout) for x in self.models]

    def state(self):
        paths = ["/v1/models", "/v1/jobs", "/v1/datasets", f"/v1/models/{self.churn}/schedule"]
        paths += [f"/v1/models/{x}/versions" for x in self.models]
        paths += [f"{self.shop.base}/{x}?user=u1" for x in ("recommendations", "history")]
        paths += [f"/v1/datasets/{self.tables[x]}/rows?limit=60" for x in ("shared", "holdout")]
        # Each list has an id of its own.
        found = {x: re.sub(r'"list":"[^"]*"', "", self.api.get(x).text) for x in paths}
        found["predict"] = self.api.try_predict(self.churn, table()[:3]).text
        found["nightly"] = self.admin.get(f"/v1/datasets/{self.tables['nightly']}").status_code
        return found


def cases(victim, own, mine):
    """For each route, in the order in which they run: the status and the request of each call."""
    tables, shop = victim.tables, Shop(own, mine)
    shared, pair = {"dataset": tables["shared"]}, {"user": "u1", "item": "f3"}
    jobs = [x["id"] for x in ok(own.get("/v1/jobs"))["items"]]
    tensors = [{"name": x, "shape": [1], "datatype": "BYTES", "data": [y]} for x, y in pair.items()]
    base = "/v1/models/{model}"

    def each_family(body):
        return lambda family: [(None, {"json": body(family)})]

    def training(family):
        fields = FAMILIES[family].request.model_fields
        wanted = PLAN_AS_USER | {"items": tables["items"], "target": "rating"}
        return shared | {x: y for x, y in wanted.items() if x in fields}

    def call(status, **request):
        return [(status, request)]

    return {
        "POST /v1/datasets": call(
            201, params={"name": victim.nightly}, content=to_csv(table()[:50])
        )
        + call(201, params={"append_to": tables["nightly"]}, content=to_csv(table()[:50])),
        "POST /v1/datasets/external": call(403, json={"location": "/absent"}),
        "POST /v1/keys": call(403, json={"role": "admin"}),
        "PATCH /v1/keys/{id}": call(403, id=victim.key_id, json={"max_storage_bytes": 0}),
        "DELETE /v1/keys/{id}": call(403, id=victim.key_id),
        "POST /v1/datasets/preview": call(200, content=to_csv(table()[:50])),
        "POST /v1/sessions": call(401),
        "DELETE /v1/sessions/current": call(409),
        "POST /v1/{family}/{model}/train": each_family(training),
        "POST /v1/{family}/{model}/evaluate": each_family(lambda _: shared),
        "POST /v1/{family}/{model}/predict": each_family(lambda _: {"rows": [pair]}),
        f"POST {base}/evaluate": call(202, json=shared),
        f"POST {base}/compare": call(202, json=shared | {"versions": [1, 1]}),
        f"POST {base}/score": call(202, json=shared),
        f"POST {base}/diagnose": call(202),
        f"POST {base}/predict": call(200, json={"rows": [pair]}),
        f"POST {base}/invocations": call(200, json={"dataframe_records": [pair]}),
        "POST /v2/models/{model}/infer": call(200, json={"inputs": tensors}),
        "POST /v2/models/{model}/versions/{version}/infer": call(200, json={"inputs": tensors}),
        f"POST {base}/recommendations": call(200, json={"user": "u1"}),
        f"POST {base}/lists": call(202, json={"n": 3}),
        f"PUT {base}/rules/{{name}}": call(200, json={"filters": ["year:>1990"]}),
        f"DELETE {base}/rules/{{name}}": call(204),
        f"POST {base}/tokens": call(200, json={"user": "u1"}),
        f"POST {base}/feedback": call(200, json={"rows": [pair | {"rating": 1}]}),
        f"DELETE {base}/feedback": call(204, params=pair),
        f"PATCH {base}/items": call(200, json={"rows": [{"item": "f5", "hidden": True}]}),
        f"PATCH {base}/users": call(200, json={"rows": [{"user": "u1", "age": 9}]}),
        f"PUT {base}": call(200, json={"task": "recommendation", "items": tables["items"]})
        + call(409, json={"task": "recommendation", "items": tables["shared"]}),
        f"PATCH {base}": call(200, json={"public_fields": ["title"]}),
        f"POST {base}/outcomes": call(409, json={"rows": [{"key": "a", "actual": 1}]}),
        f"POST {base}/log/dataset": call(409),
        f"POST {base}/synthesize": call(422, json={"fonts": tables["shared"], "labels": ["a"]}),
        "POST /v1/datasets/{id}/preview": call(422, id=tables["shared"], json={"augment": {}}),
        f"DELETE {base}/log": call(409, params={"all": True}),
        f"POST {base}/versions": call(201, content=shop.get("versions/1/export").content),
        f"DELETE {base}/users/{{user}}": call(200, user="u1") + call(200, user="monthly"),
        f"PUT {base}/aliases/{{alias}}": [(200, {"json": {"version": x}}) for x in (2, 1)],
        f"POST {base}/aliases/{{alias}}/rollback": call(200),
        f"DELETE {base}/aliases/{{alias}}": call(204),
        f"PUT {base}/schedule": call(200, json={"cron": "0 0 29 2 *", "dataset": victim.nightly}),
        f"POST {base}/schedule/accept": call(409, json={}),
        f"DELETE {base}/schedule": call(204),
        "POST /v1/jobs/{id}/cancel": call(404, id=victim.job) + call(409, id=jobs[0]),
        "DELETE /v1/jobs/{id}": call(404, id=victim.job) + call(204, id=jobs[-1]),
        f"DELETE {base}/versions/{{version}}": call(204, version=2),
        f"DELETE {base}": call(204),
        "DELETE /v1/datasets/{id}": [(409, {"id": x}) for x in tables.values()],
    }


def write_routes(api):
    """By their case, each with the family that it is for."""
    routes = defaultdict(list)
    for path, methods in ok(api.get("/openapi.json"))["paths"].items():
        family = path.split("/")[2] if path.count("/") > 2 else None
        template = path.replace(f"/v1/{family}/", "/v1/{family}/") if family in FAMILIES else path
        for method in methods.keys() - {"get", "head"}:
            routes[f"{method.upper()} {template}"].append(family)
    return routes


def test_no_write_route_changes_a_model_out_of_reach(client, connect):
    victim, mine = Victim(client, connect), fresh()
    own = connect(client.base_url, client.new_key("admin", models=[mine])["key"])
    tables = victim.tables
    Shop(client, mine).train(dataset=tables["shared"], items=tables["items"], **QUICK, **SMALL)
    for name in ("holdout", "nightly"):
        client.evaluate(mine, dataset=tables[name])
    routes, by_route = write_routes(client), cases(victim, own, mine)
    assert routes.keys() == by_route.keys()

    before, faults = victim.state(), []
    for route, calls in by_route.items():
        method, template = route.split()
        for family in routes[route]:
            for status, request in calls(family) if callable(calls) else calls:
                names = {"family": family, "version": 1, "alias": "beta", "name": "default"}
                names |= {x: request.pop(x) for x in re.findall(r"{(\w+)}", route) if x in request}
                for model in victim.models if "{model}" in route else ():
                    aimed = own.request(method, template.format(model=model, **names), **request)
                    assert aimed.status_code == 403, route
                answer = own.request(method, template.format(model=mine, **names), **request)
                if answer.status_code == 202:
                    own.post(f"{answer.headers['location']}/cancel")
                if answer.status_code not in ([status] if status else [200, 202, 409, 422]):
                    faults.append((route, answer.status_code, answer.text[:200]))
        after = victim.state()
        faults += [(route, x) for x in before if after[x] != before[x]]
        before = after
    assert not faults, "\n".join(map(str, faults))
    assert victim.learn() == victim.learned


def test_another_models_job_does_not_bring_an_upload_to_a_schedule(client, connect):
    scheduled, other, name = fresh(), fresh(), fresh()
    client.train("linear", scheduled, rows=line_rows(), target="y")
    client.train("linear", other, dataset=client.upload(line_rows(), name=name)["id"], target="y")
    both = connect(client.base_url, client.new_key("train", models=[scheduled, other])["key"])
    path = f"/v1/models/{scheduled}/schedule"
    ok(both.put(path, json={"cron": "* * * * * *", "dataset": name}))
    assert "No dataset" in eventually(lambda: ok(client.get(path))["last_skipped"])
    ok(client.delete(path), 204)


def test_a_base_stays_while_a_model_out_of_reach_starts_from_it(client, connect):
    base, other = fresh(), fresh()
    request = {"rows": image_rows(12), **QUICK}
    client.train("conv", base, params={"epochs": 1, "filters": [2]}, **request)
    path, own = f"/v1/models/{base}", client.new_key("admin", models=[base])["key"]
    ok(
        client.post(
            f"{path}/versions?promote=true", content=client.get(f"{path}/versions/1/export").content
        ),
        201,
    )
    client.train("conv", other, params={"epochs": 1, "base": f"{base}:1"}, **request)
    limited = connect(client.base_url, own)
    refused(limited.delete(f"{path}/versions/1"), 409, "version_in_use", f"{base}:1")
    refused(answer := limited.delete(path), 409, "model_in_use")
    assert other not in answer.text
    ok(client.delete(path), 204)
