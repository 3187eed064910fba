"""tritonclient works as it is."""

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import tritonclient.http as triton
from tritonclient.http.auth import BasicAuth
from tritonclient.utils import InferenceServerException

from tests.support.harness import ADMIN_KEY, fresh
from tests.support.planted import FEATURES, blob_rows, mixed_rows
from tests.support.shop import Shop

ROWS = [{name: row[name] for name in FEATURES} for row in mixed_rows(12, seed=1)]
DTYPES = {"FP64": float, "FP32": np.float32, "BOOL": bool, "BYTES": object, "INT64": int}
DTYPES["BF16"] = ml_dtypes.bfloat16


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
    for given in (tensor("any", "BF16", matrix), tensor("any", "FP32", matrix, binary=False)):
        result = inference.infer(clusters, [given], **key())
        assert result.as_numpy("distances").tolist() == expected["distances"]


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


def per_column(rows, binary=True, **replaced):
    """Numbers as FP64, and the rest as the objects that they are."""
    columns = {
        name: ("FP64" if name in ("x", "noise") else "BYTES", [row[name] for row in rows])
        for name in FEATURES
    }
    return [tensor(name, *column, binary) for name, column in (columns | replaced).items()]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("encoding", ["gzip", "deflate"])
def test_compression_both_ways(client, inference, amounts, encoding, binary):
    outputs = [triton.InferRequestedOutput("predictions", binary)]
    options = {f"{x}_compression_algorithm": encoding for x in ("request", "response")}
    for rows in (ROWS[:1], ROWS * 20):
        result = inference.infer(amounts, per_column(rows, binary), "", outputs, **options, **key())
        expected = client.predict(amounts, rows)["predictions"]
        assert result.as_numpy("predictions").tolist() == pytest.approx(expected)


def test_only_a_long_answer_is_compressed_and_only_on_request(client, amounts):
    def encoding(rows, accepted):
        body, _ = triton.InferenceServerClient.generate_request_body(per_column(rows, False))
        headers = {"Accept-Encoding": accepted}
        answer = client.post(f"/v2/models/{amounts}/infer", content=body, headers=headers)
        assert answer.status_code == 200
        return answer.headers.get("content-encoding")

    assert [encoding(ROWS * 20, x) for x in ("gzip", "deflate")] == ["gzip", "deflate"]
    assert encoding(ROWS * 20, "gzip, deflate") is None
    assert encoding(ROWS[:1], "gzip") is None


@pytest.mark.parametrize("binary", [True, False])
def test_each_missing_object_is_missing_in_each_type(client, inference, amounts, binary):
    gaps = [None, np.nan, pd.NA, pd.NaT]
    expected = client.predict(amounts, [dict.fromkeys(FEATURES)] * 4)["predictions"]
    columns = dict.fromkeys(FEATURES, ("BYTES", gaps)) | {"x": ("FP64", [np.nan] * 4)}
    matrix = tensor("all", "BYTES", [[gap] * len(FEATURES) for gap in gaps], binary)
    for inputs in (per_column([], binary, **columns), [matrix]):
        result = inference.infer(amounts, inputs, **key())
        assert result.as_numpy("predictions").tolist() == expected
        assert result.get_response()["parameters"] == {}


def test_a_category_named_none_stays_one(client, inference):
    rows = [{"pool": pool, "y": y} for pool, y in [("None", 1), ("Small", 5), ("Big", 9)] * 10]
    client.train("linear", pools := fresh(), rows=rows, target="y")
    result = inference.infer(pools, [tensor("pool", "BYTES", ["None"])], **key())
    assert result.as_numpy("predictions") == pytest.approx([1], abs=0.5)


@pytest.mark.parametrize("binary", [True, False])
def test_dates_as_numbers(client, inference, amounts, binary):
    def infer(datatype, dates):
        inputs = per_column(ROWS, binary, joined=(datatype, dates))
        return inference.infer(amounts, inputs, **key()).as_numpy("predictions").tolist()

    dates = np.array([row["joined"] for row in ROWS], "datetime64[ms]")
    milliseconds, expected = dates.astype(int), client.predict(amounts, ROWS)["predictions"]
    assert infer("INT64", milliseconds) == infer("FP64", milliseconds) == expected
    assert infer("INT64", dates.astype("datetime64[ns]").astype(int)) == expected
    with pytest.raises(InferenceServerException, match="not clearly milliseconds"):
        infer("INT64", milliseconds // 1000)
    with pytest.raises(InferenceServerException, match="FP32 has too few digits"):
        infer("FP32", milliseconds)


def test_the_key_may_be_a_password_but_only_to_predict(client, inference, model):
    inference.register_plugin(BasicAuth("any", ADMIN_KEY))
    assert inference.is_model_ready(model)
    assert client.get("/v1/keys", auth=("any", ADMIN_KEY)).status_code == 401
    assert client.get("/v2", auth=("any", "wrong")).status_code == 401
    assert client.get("/v2", headers={"Authorization": "Basic a"}).status_code == 401
