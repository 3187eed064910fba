"""Retraining on a schedule."""

from tests.support.harness import eventually, fresh, ok, refused
from tests.support.planted import line_rows


def test_a_schedule_retrains_from_the_newest_upload(api):
    def rows(count, slope, codes):
        return [
            {"code": codes[i % 2], "x": i / 7, "y": slope * i + 9 * (i % 2)} for i in range(count)
        ]

    model, name = fresh(), fresh()
    api.train(
        "linear", model, dataset=api.upload(rows(100, 1, ["1", "x"]), name=name)["id"], target="y"
    )
    path = f"/v1/models/{model}/schedule"
    refused(api.put(path, json={"cron": "soon", "dataset": name}), 422, "invalid_request", "cron")
    ok(api.put(path, json={"cron": "* * * * * *", "dataset": name}))
    assert "no new upload" in eventually(lambda: ok(api.get(path))["last_skipped"])
    # Its codes all look like numbers, and it has a further column.
    api.upload([row | {"extra": 1} for row in rows(300, 2, ["1", "2"])], name=name)
    job = api.job({"id": eventually(lambda: ok(api.get(path))["last_job"])}, wait=60)
    assert (job["result"]["live"], job["result"]["comparison"]["second_is_better"]) == (True, True)
    inputs = ok(api.get(f"/v1/models/{model}/schema"))["inputs"]
    assert [(x["name"], x["type"]) for x in inputs] == [("code", "category"), ("x", "number")]
    eventually(lambda: "no new upload" in (ok(api.get(path))["last_skipped"] or ""))
    ok(api.delete(path), 204)
    assert ok(api.get(f"/v1/models/{model}"))["versions"] == [1, 2]


def test_a_schedule_ignores_uploads_by_a_key_for_other_models(api, connect):
    model, name = fresh(), fresh()
    api.train("linear", model, dataset=api.upload(line_rows(), name=name)["id"], target="y")
    stranger = connect(api.base_url, api.new_key("train", models=["other"])["key"])
    stranger.upload([{"x": i, "y": -i} for i in range(99)], name=name)
    path = f"/v1/models/{model}/schedule"
    ok(api.put(path, json={"cron": "* * * * * *", "dataset": name}))
    assert "no new upload" in eventually(lambda: ok(api.get(path))["last_skipped"])
    ok(api.delete(path), 204)
