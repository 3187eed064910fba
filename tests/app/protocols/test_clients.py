"""Existing clients work unchanged: tritonclient, and MLflow's scoring format."""

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

from tests.support.harness import ADMIN_KEY, fresh, ok, to_csv
from tests.support.planted import FEATURES, blob_rows, mixed_rows
from tests.support.shop import Shop

ROWS = [{name: row[name] for name in FEATURES} for row in mixed_rows(12, seed=1)]
DTYPES = {"FP64": float, "FP32": np.float32, "BOOL": bool, "BYTES": object, "INT64": int}


@pytest.fixture(scope="module")
def model(client):
    return client.train("xgboost", fresh(), rows=mixed_rows(), target="label", features=FEATURES)[
        "model"
    ]


@pytest.fixture
def inference(client):
    with triton.InferenceServerClient(client.base_url.netloc.decode()) as connected:
        yield connected


def key():
    """Anew for each call, as the client adds its own headers to the dict."""
    return {"headers": {"Authorization": f"Bearer {ADMIN_KEY}"}}


def tensor(name, datatype, values, binary=True):
    array = np.array(values, DTYPES[datatype])
    return triton.InferInput(name, array.shape, datatype).set_data_from_numpy(array, binary)


@pytest.mark.parametrize("binary", [True, False])
def test_a_tensor_per_column(client, inference, model, binary):
    assert inference.is_server_live()
    assert inference.is_server_ready()
    assert inference.is_model_ready(model, **key())
    assert not inference.is_model_ready("absent", **key())
    assert inference.get_server_metadata(**key())["name"] == "fitserve"
    metadata = inference.get_model_metadata(model, **key())
    shapes = {output["name"]: output["shape"] for output in metadata["outputs"]}
    assert shapes == {"predictions": [-1], "classes": [2], "probabilities": [-1, 2]}

    inputs = [
        tensor(x["name"], x["datatype"], [row[x["name"]] for row in ROWS[1:10]], binary)
        for x in metadata["inputs"]
    ]
    outputs = (
        None if binary else [triton.InferRequestedOutput(x, binary_data=False) for x in shapes]
    )
    result = inference.infer(model, inputs, "1", outputs, request_id="r7", **key())
    expected = client.predict(model, ROWS[1:10])
    assert (
        result.get_response().items()
        >= {"model_name": model, "model_version": "1", "id": "r7"}.items()
    )
    assert result.as_numpy("probabilities").tolist() == expected["probabilities"]
    assert result.as_numpy("predictions").astype(str).tolist() == expected["predictions"]


def test_one_matrix_in_feature_order(client, inference):
    client.train("kmeans", clusters := fresh(), rows=blob_rows(), features=list("wxyz"))
    matrix = [[1.5, 2, np.nan, 4], [9, 8, 7, 6]]
    expected = client.predict(
        clusters, [dict(zip("wxyz", x, strict=True)) for x in ([1.5, 2, None, 4], matrix[1])]
    )
    result = inference.infer(clusters, [tensor("any", "FP32", matrix)], **key())
    assert result.as_numpy("distances").tolist() == expected["distances"]
    assert result.as_numpy("predictions").tolist() == expected["predictions"]


def test_a_recommender(client, inference):
    shop = Shop(client).train()
    inputs = [tensor("user", "BYTES", ["u1"]), tensor("item", "BYTES", [["f1"]])]
    assert inference.infer(shop.model, inputs, **key()).as_numpy("predictions") == [
        shop.rating("u1", "f1")
    ]


def test_errors_reach_the_client(inference, model):
    for inputs, options, status, mention in (
        ([tensor("x", "FP64", [1])], key(), "422", "lacks 'noise'"),
        ([tensor("x", "FP64", [[1, 2]])], key(), "422", "matrix of the 6 inputs"),
        ([tensor("x", "FP64", [1])], {}, "401", "Bearer"),
    ):
        with pytest.raises(InferenceServerException, match=mention) as raised:
            inference.infer(model, inputs, **options)
        assert raised.value.status() == status


def test_mlflow_bodies(client, model):
    path, values = f"/v1/models/{model}/invocations", [list(row.values()) for row in ROWS]
    expected = {"predictions": client.predict(model, ROWS)["predictions"]}
    for body in (
        {
            "dataframe_split": {
                "columns": FEATURES[::-1],
                "index": [0],
                "data": [x[::-1] for x in values],
            }
        },
        {"dataframe_split": {"data": values}},
        {"dataframe_records": ROWS, "params": {}},
        {"instances": ROWS},
        {"instances": values},
        {"inputs": values},
        {"inputs": {name: [row[name] for row in ROWS] for name in FEATURES}},
    ):
        assert ok(client.post(path, json=body)) == expected
    assert (
        ok(client.post(path, content=to_csv(ROWS), headers={"Content-Type": "text/csv"}))
        == expected
    )
    error = ok(client.post(path, json={"inputs": [[1]]}), 400)
    assert error == {"error_code": "BAD_REQUEST", "message": "Row 1 has 1 values, not 6."}
