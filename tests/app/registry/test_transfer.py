"""Export and import."""

from tests.support.harness import fresh, ok, refused
from tests.support.planted import FEATURES, mixed_rows
from tests.support.shop import Shop

AMOUNT = {"target": "amount", "features": FEATURES}


def test_export_and_import(api, client):
    version = client.train("xgboost", source := fresh(), rows=(rows := mixed_rows()), **AMOUNT)
    exported = client.get(f"/v1/models/{source}/versions/live/export").content
    path = f"/v1/models/{(copy := fresh())}/versions"
    imported = ok(api.post(path, content=exported), 201)
    assert (imported["metrics"], imported["dataset"]) == (version["metrics"], None)
    assert api.predict(copy, rows)["predictions"] == client.predict(source, rows)["predictions"]
    assert api.evaluate(copy, rows=rows)["rows_seen_in_training"] == len(rows)
    refused(api.post(path, content=exported[:-100]), 422, "unreadable_file")
    refused(api.get(f"{path}/1/onnx"), 404, "no_onnx", "conv")


def test_a_version_that_holds_an_erased_user_is_not_exported(client):
    shop = Shop(client).train()
    ok(client.delete(f"{shop.base}/users/u1"))
    refused(shop.get("versions/1/export"), 409, "holds_erased_user")
    assert b'"u1"' not in shop.train().get("versions/2/export").content
