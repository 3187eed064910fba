"""A pretrained network's life in the service: fetched once, shared, exported and let go."""

import shutil

import sqlalchemy as sa
from pydantic import SecretStr

from app.db import schema
from app.db.database import Database
from app.registry.networks import release_unused
from app.settings import Settings
from tests.conftest import SECOND_DATABASE
from tests.support.harness import Server, fresh, ok, refused
from tests.support.networks import TOPICS, topic_rows, write_small_bert
from tests.support.pictures import image_rows

KNOWN, NEW = slice(3), slice(3, None)
REQUEST = {"rows": topic_rows(KNOWN), "target": "topic", "split": {"folds": 0}}


def test_a_network_is_stored_once_and_its_source_is_never_needed_again(tmp_path, shared_server):
    folder, new = write_small_bert(tmp_path / "encoder", seed=1), topic_rows(NEW, 3)
    with Server(tmp_path, text_encoders=folder) as server:
        api, (process,) = server.client, server.api_processes()

        def has_loaded_any():
            mapped = " ".join(region.path for region in process.memory_maps())
            return [x for x in ("onnxruntime", "tokenizers", "sndfile", "soxr") if x in mapped]

        api.train("logistic", "plain", **REQUEST)
        api.predict("plain", new)
        assert has_loaded_any() == []
        api.train("logistic", "topics", **REQUEST, params={"text": "both"})
        shutil.rmtree(folder)
        api.train("logistic", "topics", **REQUEST, params={"text": "pretrained"})
        answer = api.predict("topics", new)
        assert (answer["predictions"], has_loaded_any()) == (
            list(TOPICS),
            ["onnxruntime", "tokenizers"],
        )

        other = shared_server(SECOND_DATABASE).client
        exported = api.get("/v1/models/topics/versions/1/export").content
        for model in (fresh(), fresh()):
            ok(other.post(f"/v1/models/{model}/versions", content=exported), 201)
            assert other.predict(model, new)["probabilities"] == answer["probabilities"]
        forbidden = other.submit("logistic", fresh(), **REQUEST, params={"encoder": str(folder)})
        refused(forbidden, 422, "base_not_allowed", "FITSERVE_TEXT_ENCODERS")

        (file,) = tmp_path.rglob("*.db")
        settings = Settings(database_url=SecretStr(f"sqlite:///{file}"), data_dir=tmp_path)
        database = Database(settings)

        def stored(*allowed):
            release_unused(database, settings.model_copy(update={"text_encoders": allowed}))
            return len(database.query(sa.select(schema.networks)).all())

        assert stored() == 1
        ok(api.delete("/v1/models/topics"), 204)
        assert (stored(str(folder)), stored()) == (1, 0)
        database.engine.dispose()


def test_diagnose_suggests_the_encoder(client):
    # Held-out rows have words that the others lack.
    pairs = [(word, topic) for topic, words in TOPICS.items() for word in words]
    rows = [{"text": f"my new {x}", "word": x, "topic": topic} for x, topic in pairs] * 2
    request = {"target": "topic", "features": ["text"], "types": {"text": "text"}}
    client.train("logistic", model := fresh(), rows=rows, **request, split={"group": "word"})
    step = client.run(model, "diagnose")["suggestions"][0]
    assert (step["request"]["params"], "encoder" in step["text"]) == ({"text": "both"}, True)
    params = {"text": "both"}
    numbers = client.submit("logistic", fresh(), **REQUEST, features=["x"], params=params)
    refused(numbers, 422, "invalid_request", "params.text")


def test_a_network_with_text_and_images_is_explained(client):
    rows = [
        x | {"image": y["image"]} for x, y in zip(topic_rows(KNOWN), image_rows(60), strict=True)
    ]
    request = REQUEST | {"rows": rows, "features": ["text", "image", "x"], "refit": False}
    client.train("neural", model := fresh(), **request, params={"text": "both", "l2": 0.1})
    answer = client.predict(model, rows[:1], explain=True)
    assert answer["predictions"] == ["pets"]
    assert list(answer["explanations"][0]["contributions"])[-1] == "x"


def test_similar_items_by_meaning(client):
    words = [word for some in TOPICS.values() for word in some[:5]]
    items = client.upload([{"item": word, "title": f"my new {word}"} for word in words])["id"]
    rows = [{"user": i, "item": words[5 * (i % 3) + j]} for i in range(30) for j in range(2)]
    for family in ("collaborative", "content"):
        params = {"text": "both"} | ({"epochs": 2} if family == "content" else {})
        client.train(family, model := fresh(), rows=rows, items=items, params=params, refit=False)
        base = f"/v1/models/{model}"
        ok(
            client.patch(
                f"{base}/items", json={"rows": [{"item": "new", "title": "my old noodles"}]}
            )
        )
        for item, topic in (("parrot", "pets"), ("new", "food")):
            found = ok(client.get(f"{base}/similar", params={"item": item, "n": 3}))["items"]
            assert {x["item"] for x in found} <= set(TOPICS[topic]), (family, item)
