"""The client reaches every route of the OpenAPI document, and sends only what that allows."""

import io
import json
import re
from urllib.parse import unquote

import pytest
from jsonschema import Draft202012Validator

from fitserve import Client, Conflict, InvalidRequest, NotFound
from models.catalog import FAMILIES
from tests.support.harness import ADMIN_KEY, PENGUINS, fresh, ok
from tests.support.planted import ENDLESS, film_rows, line_rows, rating_rows

QUICK = {"split": {"folds": 0}, "refit": False}
#: Other protocols, probes, the console's sign-in, and routes that repeat another for each family.
NOT_FOR_THE_CLIENT = re.compile(
    rf"v2_.*|mlflow_.*|health|ready|metrics|job_events|sign_in_by_link|sign_out"
    rf"|(predict|evaluate|train)_({'|'.join(FAMILIES)})"
)


def use_a_table_model(client, folder):
    model, rows = fresh(), [x | {"order": f"o{i}"} for i, x in enumerate(line_rows(120))]
    assert client.preview(PENGUINS, types={"year": "category"}).rows == 344
    first = client.upload(rows[:60], model, skip_columns=["order"], missing=["-999"])
    both = client.upload(rows[60:], append_to=first)
    assert [x.rows for x in client.datasets(search=model[2:].upper())] == [120, 60]
    assert len(client.rows(client.dataset(both.id))) == 120
    for family in ("linear", "tree"):
        client.train(model, first, target="y", family=family, **QUICK)
    assert client.compare(model, both, [1, 2]).second_is_better is False
    assert client.evaluate(model, both, version=1).rows == 120
    assert client.diagnose(model).verdict
    assert client.score(model, both, io.BytesIO(), keep=["x"]).columns == ["x", "prediction"]
    assert [x["name"] for x in client.schema(model).inputs] == ["x"]

    client.update_model(model, log={"key": "order"})
    client.promote(model, 1, shadow=2)
    client.predict(model, rows, interval=0.9)
    assert client.add_outcomes(
        model, [{"key": x["order"], "actual": x["y"]} for x in rows]
    ).accepted
    assert {x["version"]: x["rows"] for x in client.performance(model).versions}[1] == 120
    assert client.log(model, key="o1", version=1)[0].actual == rows[1]["y"]
    assert client.log_dataset(model).rows == client.drift(model).rows == 120
    client.delete_log(model, ["o1"])
    assert client.alerts(model=model, kind="decay") == []
    client.set_schedule(model, "0 0 29 2 *", dataset=model)
    assert client.schedule(model).held_back == []
    with pytest.raises(Conflict):
        client.accept_upload(model)
    client.delete_schedule(model)

    client.promote(model, 2, alias="beta", canary=(1, 0.5))
    assert (
        client.rollback(model, alias="beta", to=client.rollback_target(model, "beta")).version == 2
    )
    assert len(client.alias_history(model, "beta")) == 2
    client.delete_alias(model, "beta")
    client.export_version(model, folder / "export")
    client.delete_version(model, client.import_version(model, folder / "export").version)
    assert [x.version for x in client.versions(model)] == client.model(model).versions[::-1]
    job = client.start_training(model, first, target="y", family="linear", params=ENDLESS)
    assert client.cancel(job).state == client.job(job).state == client.jobs(1, model=model)[0].state
    client.delete_job(job)
    for refusal, call in (
        (NotFound, lambda: client.export_onnx(model, folder / "onnx")),
        (InvalidRequest, lambda: client.synthesize(model, first)),
        (InvalidRequest, lambda: client.preview_augmentation(first, {"noise": 0.1})),
        (InvalidRequest, lambda: client.register("/absent")),
    ):
        with pytest.raises(refusal):
            call()
    assert [x.name for x in folder.iterdir()] == ["export"]
    client.delete_model(model)
    client.delete_dataset(both)
    assert model not in [x.name for x in client.models()]


def use_a_recommender(client):
    model, films = fresh(), client.upload(film_rows())
    client.create_recommender(model, films)
    assert client.add_feedback(model, rating_rows()).accepted == len(rating_rows()) > 1_000
    small = {"factors": 4, "iterations": 2}
    client.train(model, family="collaborative", items=films.id, params=small, **QUICK)
    first = client.recommend(model, user="u1", n=3, fields=["title"])
    assert (len(first), first.source, list(first[0].attributes)) == (3, "personal", ["title"])
    assert first[0] not in client.recommend(model, "u1", cursor=first.next, fields=["title"])
    assert client.recommend(model, history=[{"item": "f1", "rating": 5}]).source == "personal"
    assert "f1" not in [
        x.item for x in client.similar(model, "f1") + client.together(model, ["f1"])
    ]
    assert client.history(model, "u1")

    for odd in ("..", "a/b?c#d %2F"):
        assert client.update_items(model, [{"item": odd, "year": 2000}]) == 1
        assert client.item(model, odd).item == odd
    assert client.update_users(model, [{"user": "u1", "age": 30}]) == 1
    client.set_rule(model, "home", pins=[{"item": "f7", "position": 1}])
    assert client.rules(model) == [client.rule(model, "home")]
    assert client.popular(model, rules="home")[0].item == "f7"
    assert client.write_lists(model, io.BytesIO(), n=2, users=["u1"]).rows == 2
    client.delete_rule(model, "home")
    client.undo_feedback(model, "u1", client.feedback(model, 1, user="u1")[0].item)
    assert client.create_token(model, "stranger").token
    assert client.erase_user(model, fresh()).feedback_deleted == 0


def use_keys(client):
    key = client.create_key("train", name="notebook")
    assert client.set_quota(key, 10**6).max_storage_bytes == 10**6
    client.revoke_key(key)
    listed = client.keys()
    assert next(x for x in listed if x.id == key.id).revoked_at
    assert client.session().role == "admin"


def operation_of(request, document):
    """Of the routes that fit, that with the fewest parameters."""
    path, method = request.url.raw_path.decode().partition("?")[0], request.method.lower()
    for template in sorted(document["paths"], key=lambda x: x.count("{")):
        fits = re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path)
        if fits and method in document["paths"][template]:
            return document["paths"][template][method]
    raise AssertionError(f"No route has {method} {unquote(path)}")


def test_the_client_and_the_document_agree(url, client, tmp_path):
    document, sent, reached = ok(client.get("/openapi.json")), [], set()
    with Client(url, ADMIN_KEY, event_hooks={"request": [sent.append]}) as watched:
        use_a_table_model(watched, tmp_path)
        use_a_recommender(watched)
        use_keys(watched)
    for request in sent:
        operation = operation_of(request, document)
        reached.add(operation["operationId"])
        known = {x["name"] for x in operation.get("parameters", ()) if x["in"] == "query"}
        assert set(request.url.params) <= known, request
        if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
            schema = body["schema"] | {"components": document["components"]}
            Draft202012Validator(schema).validate(json.loads(request.content))
    described = {x["operationId"] for path in document["paths"].values() for x in path.values()}
    assert {x for x in described - reached if not NOT_FOR_THE_CLIENT.fullmatch(x)} == set()
