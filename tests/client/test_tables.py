"""Frames on their way to the service and back."""

import sys
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fitserve import Client, InvalidRequest
from fitserve.operations import predicting
from tests.support.harness import ADMIN_KEY, fresh
from tests.support.planted import PLANTED, line_rows

QUICK = {"split": {"folds": 0}, "refit": False}
TOKYO = timezone(timedelta(hours=9))


def awkward_frame():
    return pd.DataFrame(
        {
            "amount": [0.1 + 0.2, np.nan, 1e-300],
            "count": pd.array([2**53 + 1, None, 3], "Int64"),
            "flag": pd.array([True, None, False], "boolean"),
            "day": [pd.Timestamp("2024-02-01"), pd.NaT, pd.Timestamp("2024-12-31 23:59:58")],
            "zoned": [
                datetime(2024, 2, 1, 3, tzinfo=TOKYO),
                None,
                datetime(2024, 3, 1, tzinfo=TOKYO),
            ],
            "zone, code": pd.Categorical([10, None, 20]),
            "band": pd.cut([1, np.nan, 7], [0, 5, 10]),
            "zip": ["00501", None, "10001"],
            "month": pd.PeriodIndex(["2024-01", None, "2024-03"], freq="M"),
            "took": pd.to_timedelta(["90s", None, "1h"]),
            7: [Decimal("1.25"), None, Decimal("2.5")],
            "born": [date(1958, 3, 4), None, date(2001, 1, 2)],
        }
    ).set_axis(["b", "a", "a"])


@pytest.mark.parametrize("has_pyarrow", [True, False])
def test_gaps_dates_and_categories_arrive_as_they_are(fitserve, monkeypatch, has_pyarrow):
    frame = awkward_frame()
    if not has_pyarrow:
        monkeypatch.setitem(sys.modules, "pyarrow", None)
    dataset = fitserve.upload(frame)
    monkeypatch.undo()
    pd.testing.assert_frame_equal(frame, awkward_frame())
    first, gaps, last = fitserve.rows(dataset)
    assert first == {
        "amount": 0.1 + 0.2,
        "count": 2**53 + 1,
        "flag": True,
        "day": "2024-02-01",
        "zoned": "2024-02-01T03:00:00+09:00",
        "zone, code": "10",
        "band": "(0, 5]",
        "zip": "00501",
        "month": "2024-01-01",
        "took": 90,
        "7": 1.25,
        "born": "1958-03-04",
    }
    assert set(gaps.values()) == {None}
    assert (last["amount"], last["day"]) == (1e-300, "2024-12-31T23:59:58")
    assert {x["name"] for x in dataset.columns if x["type"] == "category"} == {
        "zone, code",
        "band",
        "zip",
    }


def customers(count=200):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "fee": np.where(random.random(count) < 0.1, np.nan, random.uniform(20, 90, count)),
            "plan": pd.Categorical(random.choice([1, 2, 3], count)),
            "city": pd.Categorical(random.choice(["Oslo", "Lima", None], count)),
            "joined": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(0, 99, count), "D"),
        }
    )
    return frame.assign(left=pd.Categorical((frame.plan == 2).astype(int)))


def test_each_kind_of_table_gets_the_same_answers_in_its_own_kind(fitserve, monkeypatch):
    frame, model = customers(), fresh()
    version = fitserve.train(model, frame, target="left", family="logistic", **QUICK)
    assert version.metrics["test"]["auc"] == 1
    frame = frame.sample(frac=1, random_state=0).set_axis(frame.index // 2)
    answers = fitserve.predict(model, frame)
    assert answers.index.equals(frame.index)
    assert list(answers) == ["prediction", "probability_0", "probability_1"]
    assert answers.prediction.tolist() == frame.left.tolist()

    as_polars = pl.from_pandas(frame.astype({"plan": int}))
    assert fitserve.predict(model, as_polars).equals(pl.from_pandas(answers))
    assert fitserve.predict(model, frame.to_dict("records")) == answers.to_dict("records")
    mixed = frame.assign(other=[1, "a"] * 100)
    pd.testing.assert_frame_equal(fitserve.predict(model, mixed), answers)
    monkeypatch.setattr(predicting, "_MOST_BYTES", 2_000)
    pd.testing.assert_frame_equal(fitserve.predict(model, frame), answers)

    assert list(fitserve.predict(model, frame[:0])) == ["prediction"]
    assert "contribution_plan" in fitserve.predict(model, as_polars[:2], explain=True)
    with pytest.raises(TypeError, match="not a dict"):
        fitserve.predict(model, {"fee": [1]})
    with pytest.raises(ValueError, match="several columns named 'fee'"):
        fitserve.predict(model, frame[["fee", "fee"]])


def test_a_long_table_goes_in_parts_to_one_version(fitserve, url, monkeypatch):
    model, frame = fresh(), pl.DataFrame({"x": np.linspace(0, 5, 25_000)})
    for rows in (line_rows(), [x | {"y": -x["y"]} for x in line_rows()]):
        fitserve.train(model, rows, target="y", family="linear", **QUICK)
    expected = fitserve.predict(model, frame)
    assert np.allclose(np.diff(expected["prediction"]), expected["prediction"].diff()[1])

    # The service takes fewer rows than the client first sends, and `live` moves meanwhile.
    monkeypatch.setattr(predicting, "_MOST_ROWS", 16_000)
    statuses = []

    def promote(response):
        statuses.append(response.status_code)
        fitserve.promote(model, 2 if 200 in statuses else 1)

    with Client(url, ADMIN_KEY, event_hooks={"response": [promote]}) as watched:
        assert watched.predict(model, frame).equals(expected)
    assert statuses == [413, 200, 200, 200, 200, 200]

    rows = [{"x": 1}] * 8_004 + [{"x": "much"}] + [{"x": 1}] * 8_000
    with pytest.raises(InvalidRequest, match=r"Row 5, .* Add 8,000 to"):
        fitserve.predict(model, rows)


@pytest.mark.parametrize("family", ["kmeans", "pca", "anomaly", "rl", "logistic", "linear"])
def test_columns_are_those_of_a_scoring_job(fitserve, client, family, tmp_path):
    body = next(x for x in PLANTED if x.family == family).body(client)
    version = fitserve.train(model := fresh(), family=family, **body | QUICK)
    rows = fitserve.rows(version.dataset, 20)
    options = {"interval": 0.9} if family == "linear" else {}
    fitserve.score(model, rows, file := tmp_path / "scored.parquet", **options)
    scored, answers = pl.read_parquet(file), fitserve.predict(model, pl.DataFrame(rows), **options)
    assert answers.columns == scored.columns
    assert answers[:, 0].to_list() == pytest.approx(scored[:, 0].to_list())
    assert version.summary.startswith("On ")


def test_a_few_rows_get_the_answers_that_they_get_among_many(fitserve):
    frame = pd.concat([awkward_frame()] * 70, ignore_index=True).rename(columns=str)
    frame["y"] = [1, 5, 9] * 70
    version = fitserve.train(model := fresh(), frame, target="y", family="linear", **QUICK)
    assert len(version.inputs) == 12
    for table in (
        frame,
        pl.from_pandas(frame.astype({"band": "str", "month": "str", "zone, code": "Int64"})),
    ):
        many, few = (list(fitserve.predict(model, x)["prediction"]) for x in (table, table[:3]))
        assert few == pytest.approx(many[:3])
        assert few == pytest.approx([1, 5, 9], abs=0.5)
