"""What the prediction log holds, who may read it, and how rows leave it."""

import polars as pl

from tests.support.harness import fresh, ok, refused, to_csv
from tests.support.orders import Orders, order_rows
from tests.support.planted import blob_rows
from tests.support.shop import Shop

ARROW = {"Content-Type": "application/vnd.apache.arrow.stream"}
CSV = {"Content-Type": "text/csv"}


def requests_for(rows):
    """By name, the route and the request of each way to predict."""
    frame = pl.DataFrame(rows)
    columns, kinds = frame.to_dict(as_series=False), {"x": "FP64"}
    tensors = [
        {"name": x, "shape": [len(y)], "datatype": kinds.get(x, "BYTES"), "data": y}
        for x, y in columns.items()
    ]
    nested = frame.with_columns(pl.struct("x").alias("more"), pl.col("shop").cast(pl.Categorical))
    split = {"columns": frame.columns, "data": frame.rows()}
    own, mlflow = "/v1/models/{}/predict", "/v1/models/{}/invocations"
    loose = [{x.upper(): y for x, y in row.items()} | {"shop": row["shop"]} for row in rows]
    return {
        "json": (own, {"json": {"rows": rows}}),
        "loose names": (own, {"json": {"rows": loose}}),
        "family": ("/v1/linear/{}/predict", {"json": {"rows": rows}}),
        "csv": (own, {"content": to_csv(rows), "headers": CSV}),
        "semicolons": (own, {"content": to_csv(rows, delimiter=";"), "headers": CSV}),
        "arrow": (own, {"content": frame.write_ipc_stream(None).getvalue(), "headers": ARROW}),
        "nested": (own, {"content": nested.write_ipc_stream(None).getvalue(), "headers": ARROW}),
        "records": (mlflow, {"json": {"dataframe_records": rows}}),
        "split": (mlflow, {"json": {"dataframe_split": split}}),
        "columns": (mlflow, {"json": {"inputs": columns}}),
        "mlflow csv": (mlflow, {"content": to_csv(rows), "headers": CSV}),
        "v2": ("/v2/models/{}/infer", {"json": {"inputs": tensors}}),
    }


def test_every_route_logs_the_row_and_its_answer(client):
    orders = Orders(client)
    rows = [
        {"order": "007", "x": 0.5, "region": "north", "shop": "a"},
        {"order": "o-2", "x": -1.25, "region": "Atlantis", "shop": "b"},
    ]
    answers = orders.predict(rows)["predictions"]
    for way, (route, request) in requests_for(rows).items():
        ok(client.delete(f"{orders.base}/log?all=true"), 204)
        assert "ids" not in ok(client.post(route.format(orders.model), **request)), way
        logged = orders.logged()[::-1]
        assert [x["answer"]["predictions"] for x in logged] == answers, way
        found = [x["inputs"] | {"order": x["key"]} for x in logged]
        assert [{x: y for x, y in row.items() if x != "SHOP"} for row in found] == rows, way
        assert {(x["version"], x["actual"]) for x in logged} == {(1, None)}


def test_without_a_key_each_answer_has_ids(client):
    orders, rows = Orders(client, log={}), order_rows(3, 1)
    ids = orders.predict(rows)["ids"]
    ids += ok(client.post(f"{orders.base}/invocations", json={"dataframe_records": rows}))["ids"]
    route, request = requests_for([x | {"shop": "a", "amount": ""} for x in rows])["v2"]
    outputs = ok(client.post(route.format(orders.model), **request))["outputs"]
    ids += next(x["data"] for x in outputs if x["name"] == "ids")
    assert [x["key"] for x in orders.logged()] == ids[::-1]
    assert len(set(ids)) == 9
    ok(orders.try_outcomes([{"id": ids[4], "amount": 2.5}]))
    assert orders.logged(key=ids[4])[0]["actual"] == 2.5

    orders.set_log({"key": "order"})
    answer = orders.predict([rows[0], {"x": 1, "region": "east"}])
    assert answer["ids"][0] == rows[0]["order"]
    assert "1 row(s) have no 'order'" in answer["warnings"][0]
    assert orders.logged(key=answer["ids"][1])[0]["inputs"]["region"] == "east"


def test_it_is_off_until_it_is_turned_on_and_after(client, connect):
    orders = Orders(client)
    orders.predict(order_rows(2, 1))
    assert orders.set_log(None)["log"] is None
    orders.predict(order_rows(5, 2))
    assert len(orders.logged()) == 2
    assert orders.set_log({"days": 7})["log"] == {"key": "order", "days": 7}
    assert orders.set_log({"key": None})["log"] == {"key": None, "days": 7}
    assert ok(client.patch(orders.base, json={"public_fields": []}))["log"]["days"] == 7
    for key in ("X", "amount"):
        refused(client.patch(orders.base, json={"log": {"key": key}}), 422, "invalid_request", key)
    engaging = connect(client.base_url, client.new_key("engage")["key"])
    for path in ("log", "performance"):
        refused(engaging.get(f"{orders.base}/{path}"), 403, "role_too_low")
    refused(engaging.post(f"{orders.base}/log/dataset"), 403, "role_too_low")
    ok(engaging.post(f"{orders.base}/outcomes", json={"rows": [{"key": "a", "actual": 1}]}))

    other = (
        f"/v1/models/{client.train('kmeans', fresh(), rows=blob_rows(), params={'k': 3})['model']}"
    )
    assert "ids" not in ok(client.post(f"{other}/predict", json={"rows": blob_rows(2)}))
    refused(client.post(f"{other}/outcomes", json={"rows": []}), 409, "log_is_off", "PATCH")
    refused(client.post(f"{other}/log/dataset"), 409, "log_is_off")
    assert "PATCH" in ok(client.get(f"{other}/performance"))["versions"][0]["reason"]
    ok(client.patch(other, json={"log": {}}))
    clusters = ok(client.post(f"{other}/predict", json={"rows": blob_rows(2)}))
    logged = ok(client.get(f"{other}/log"))["items"]
    assert logged[0]["answer"] == {x: clusters[x][1] for x in ("predictions", "distances")}
    refused(client.post(f"{other}/outcomes", json={"rows": []}), 409, "task_mismatch")
    shop = Shop(client).train()
    refused(client.patch(shop.base, json={"log": {}}), 409, "task_mismatch", "feedback")


def test_pages_and_deletion_by_key(api):
    orders, rows = Orders(api), order_rows(25, 1)
    orders.serve(rows[:10])
    orders.serve(rows[10:])
    keys, cursor = [], {}
    while cursor is not None:
        page = ok(api.get(f"{orders.base}/log", params={"limit": 7} | cursor))
        keys += [x["key"] for x in page["items"]]
        cursor = page["next"] and {"cursor": page["next"]}
    assert keys == [x["order"] for x in rows[::-1]]

    ok(orders.try_outcomes([{"key": "early", "actual": 1}]))
    ok(api.delete(f"{orders.base}/log", params={"key": ["o1-3", "o1-20", "early"]}), 204)
    assert orders.logged(key="o1-3") == []
    assert (len(orders.logged()), orders.live()["rows"]) == (23, 23)
    assert orders.performance()["log"]["waiting_outcomes"] == 0
    orders.predict([rows[3]])
    assert [x["actual"] for x in orders.logged(key="o1-3")] == [None]
    refused(api.delete(f"{orders.base}/log"), 422, "invalid_request", "all=true")
    ok(api.delete(orders.base), 204)


def test_a_dataset_of_the_log_trains_a_successor(api):
    orders, rows = Orders(api, "late"), order_rows(300, 1)
    rows[0]["region"] = "Atlantis"
    orders.predict([x | {"shop": f"0{i % 3}"} for i, x in enumerate(rows)])
    orders.predict(rows[:5])
    ok(orders.try_outcomes([{"key": x["order"], "actual": x["late"].lower()} for x in rows[:200]]))
    whole = api.run(orders.model, "log/dataset", with_answers=True)
    table = api.rows_of({"id": whole["dataset"]})
    assert (whole["rows"], sum(x["late"] is not None for x in table)) == (305, 200)
    assert table[0].keys() >= {"predicted", "predicted_by", "predicted_at"}

    made = api.run(orders.model, "log/dataset", only_with_outcomes=True)["dataset"]
    table = {x["order"]: x for x in api.rows_of({"id": made})}
    assert len(table) == 200
    assert table["o1-0"]["region"] == "Atlantis"
    known = {"order": "o1-7", "x": rows[7]["x"], "region": rows[7]["region"], "shop": "01"}
    assert table["o1-7"] == known | {"late": rows[7]["late"] == "Yes"}
    features = {"target": "late", "features": ["x", "region"], "promote": True}
    assert api.train("logistic", orders.model, dataset=made, **features)["aliases"] == ["live"]


def test_a_full_quota_drops_rows_and_counts_them(client, connect):
    orders = Orders(client)
    owner = client.new_key("train", max_storage_bytes=20_000)
    ok(connect(client.base_url, owner["key"]).patch(orders.base, json={"log": {"key": "order"}}))
    orders.predict(order_rows(10, 1))
    assert len(orders.logged()) == 10
    assert len(orders.predict(order_rows(5_000, 2))["predictions"]) == 5_000
    counts = orders.performance()["log"]
    assert (counts["rows"], counts["dropped_rows"]) == (10, 5_000)
    counted = f'rows_total{{model="{orders.model}",reason="quota_exceeded"}} 5000'
    assert counted in client.get("/metrics").text
    refused(
        orders.try_outcomes([{"key": i, "actual": i / 7} for i in range(5_000)]),
        403,
        "quota_exceeded",
    )


def test_odd_fields_fail_no_prediction_and_no_dataset(client):
    orders, rows = Orders(client), order_rows(300, 1)
    path = f"{orders.base}/predict"
    orders.serve([x | {"store": "a"} for x in rows])
    for number in range(4):
        orders.predict([rows[0] | {f"{number}-{i}": i for i in range(90)}])
        orders.logged(limit=1)
    ok(client.post(path, content=b",x,region,order, ^a.*$\n0,1,north,csv,b\n", headers=CSV))
    ok(client.post(path, content=b'{"rows":[{"x":1,"region":"north","order":"odd","e":1e999}]}'))
    assert orders.logged(key="odd")[0]["inputs"]["e"] is None
    made = client.run(orders.model, "log/dataset")["dataset"]
    assert sum(x["store"] == "a" for x in client.rows_of({"id": made})) == 300


def test_versions_may_differ_in_types_key_and_target(client):
    orders = Orders(client)
    rows = [x | {"w": i % 7, "cost": 1_000 + x["amount"]} for i, x in enumerate(order_rows(300, 1))]
    request = {"rows": rows, "split": {"folds": 0}, "force": True}
    client.train("linear", orders.model, target="amount", features=["x", "w"], **request)
    ok(client.put(f"{orders.base}/aliases/live", json={"version": 1, "shadow": {"version": 2}}))
    orders.serve([rows[0] | {"w": "not yet"}, *rows[1:100]])
    assert orders.once_measured(100, version=2)["predictions"] == 100
    orders.serve(rows[100:150], version=2)
    orders.once_measured(150, version=2)
    groups = orders.performance(version=2, by="w")["versions"][0]["groups"]
    assert {x["value"] for x in groups} == {None, *range(7)}

    ok(client.post(f"{orders.base}/aliases/live/rollback"))
    orders.set_log({"key": "w"})
    client.train(
        "linear", orders.model, target="cost", features=["x", "w"], promote=True, **request
    )
    assert "ids" not in orders.predict(rows[150:152])
    ok(orders.try_outcomes([{"key": x, "actual": 1_001} for x in (rows[151]["w"], "o1-1")]))
    table = client.rows_of({"id": client.run(orders.model, "log/dataset")["dataset"]})
    assert [(x["order"], x["w"]) for x in table] == [
        (x["order"], x["w"] if i else None) for i, x in enumerate(rows[:152])
    ]
    assert [x["cost"] for x in table] == [None] * 151 + [1_001]
    assert orders.live()["metrics"]["rmse"] < 2
