"""MLflow's scoring client works as it is, and so do the bodies that pandas writes."""

import os
import warnings

import numpy as np
import pandas as pd
import pytest

from tests.support.harness import ADMIN_KEY, fresh, ok, to_csv
from tests.support.planted import FEATURES, mixed_rows

ROWS = [{name: row[name] for name in FEATURES} for row in mixed_rows(12, seed=1)]
#: Has a gap of each type, and a date that only the other rows show to be in milliseconds.
GAPS = [*ROWS, dict.fromkeys(FEATURES), ROWS[0] | {"joined": "1970-01-20T17:51:57.6"}]
FRAME = pd.DataFrame(GAPS).assign(joined=lambda x: pd.to_datetime(x["joined"], format="ISO8601"))
UNNAMED = FRAME.set_axis(range(len(FEATURES)), axis="columns")


@pytest.fixture(scope="module")
def scoring(client):
    """Makes MLflow's client for a model."""
    os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="true")
    with warnings.catch_warnings(action="ignore"):
        from mlflow.pyfunc.scoring_server.client import ScoringServerClient

    url = client.base_url
    return lambda model, key=ADMIN_KEY: ScoringServerClient(
        f"key:{key}@{url.host}", f"{url.port}/v1/models/{model}"
    )


def test_the_probes(scoring, amounts):
    scoring(amounts).wait_server_ready()
    assert scoring(amounts).get_version().startswith("3.")
    with pytest.raises(Exception, match="404"):
        scoring("absent").ping()
    with pytest.raises(Exception, match="401"):
        scoring(amounts, "wrong").ping()


def test_each_kind_of_data_that_the_client_takes(client, scoring, amounts):
    def predictions(data):
        return scoring(amounts).invoke(data).get_predictions("ndarray").tolist()

    expected = client.predict(amounts, GAPS)["predictions"]
    arrays = {name: FRAME[name].to_numpy() for name in FEATURES}
    in_nanoseconds = arrays | {"joined": arrays["joined"].astype("datetime64[ns]")}
    for data in (
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.astype({"color": "category"}),
        FRAME[FEATURES[::-1]].set_index(["color", "x"], drop=False),
        FRAME.assign(joined=FRAME["joined"].dt.tz_localize("Asia/Tokyo")),
        FRAME.join(UNNAMED),
        UNNAMED,
        FRAME.to_numpy(),
        {"any": FRAME.to_numpy()},
        FRAME.to_dict("records"),
        arrays,
        in_nanoseconds,
        {name: x[:, None] for name, x in in_nanoseconds.items()},
    ):
        assert predictions(data) == expected
    assert predictions(FRAME.to_numpy()[0]) == pytest.approx(expected[:1])
    assert predictions(FRAME[:0]) == []
    assert predictions(pd.concat([FRAME] * 150)) == pytest.approx(expected * 150)


@pytest.mark.filterwarnings("ignore::pandas.errors.PandasChangeWarning")
@pytest.mark.parametrize("frame", [FRAME, FRAME.rename(columns=str.upper), UNNAMED])
def test_what_pandas_writes(client, amounts, frame):
    def predictions(body, content_type="application/json"):
        path, headers = f"/v1/models/{amounts}/invocations", {"Content-Type": content_type}
        return ok(client.post(path, content=body, headers=headers))["predictions"]

    expected = client.predict(amounts, GAPS)["predictions"]
    for orient in ("split", "records"):
        for options in ({}, {"date_unit": "ns"}, {"date_format": "iso"}):
            table = frame.to_json(orient=orient, **options)
            assert predictions(f'{{"dataframe_{orient}": {table}}}') == expected
    for index in (True, False):
        assert predictions(frame.to_csv(index=index), "text/csv") == expected


def test_columns_that_were_numbered_in_training_are_matched_by_name(client, scoring):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)))
    rows = frame.rename(columns=str).to_dict("records")
    client.train("linear", numbered := fresh(), rows=rows, target="0", features=["2", "1"])
    expected = client.predict(numbered, rows)["predictions"]
    assert scoring(numbered).invoke(frame)["predictions"] == expected
    with pytest.raises(Exception, match="lacks '2'"):
        scoring(numbered).invoke(frame[[0, 1]])


def test_params(client, scoring, model):
    for params in ({"threshold": 0}, {"version": 1}, {"version": "live"}):
        answer = scoring(model).invoke(FRAME, params | {"unknown": 1})
        assert answer["predictions"] == client.predict(model, GAPS, **params)["predictions"]
    for params, mention in (({"threshold": 2}, "threshold"), ({"version": 9}, "404")):
        with pytest.raises(Exception, match=mention):
            scoring(model).invoke(FRAME, params)


def test_errors_reach_the_client(scoring, amounts):
    for data, mention in (
        (UNNAMED[[0, 1]], "2 columns without names"),
        (FRAME.assign(x=np.inf), "must be finite"),
        (FRAME.assign(joined=1_705_917_600), "Row 1, column 'joined'"),
        ('{"dataframe_split": {"columns": ["x", "x"], "data": [[1, 2]]}}', "'x' 2 times"),
        ('{"inputs": [NaN', "not JSON"),
        ('{"dataframe_split": {"index": [NaN], "data": 1}}', "does not fit"),
    ):
        with pytest.raises(Exception, match=f"error code 400.*{mention}"):
            scoring(amounts).invoke(data)


def test_plain_bodies(client, model):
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
