"""Prediction intervals, and the curves of partial dependence."""

import io

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013

from models.catalog import load_predictor
from models.errors import InputError
from models.tasks.base import PredictOptions
from tests.support.driver import columns, train
from tests.support.harness import fresh, refused
from tests.support.planted import mixed_rows


def uneven(count, seed):
    """The noise is skewed, grows with x, and is five times as large for one kind."""
    random = np.random.default_rng(seed)
    x, kind = random.uniform(1, 10, count), random.choice(["calm", "even", "wild"], count)
    noise = (random.exponential(size=count) - 1) * x * np.where(kind == "wild", 1, 0.2)
    return {"x": x, "kind": kind, "other": random.random(count), "y": 10 * x + noise}


def predicted(trained, data, level):
    predictor = load_predictor(trained.artifact.state)
    rows = predictor.inputs.read_columns(columns(**data).frame)
    answer = predictor.predict(rows, PredictOptions(interval=level))
    return answer["predictions"], *answer["intervals"].T


@pytest.mark.parametrize("family", ["linear", "forest", "xgboost"])
def test_intervals_of_the_refitted_version_hold_new_rows_everywhere(family):
    trained, new = train(family, columns(**uneven(4_000, 0)), target="y"), uneven(20_000, 1)
    assert trained.report.prediction_intervals.coverage == approx(0.9, abs=0.04)
    for level in (0.8, 0.99, 0.9):
        middle, low, high = predicted(trained, new, level)
        inside = (low <= new["y"]) & (new["y"] <= high)
        assert inside.mean() == approx(level, abs=0.045 if level < 0.95 else 0.01)
        assert ((low <= middle) & (middle <= high)).all()
    wild = new["kind"] == "wild"
    for part in [*np.array_split(middle.argsort(), 4), wild, ~wild]:
        assert 0.85 < inside[part].mean() < 0.95
    assert (high - low)[wild].mean() > 2.5 * (high - low)[~wild].mean()


def test_intervals_keep_within_a_bound_that_many_rows_are_at():
    data = uneven(2_000, 0)
    data["y"] = (data["y"] - 30).clip(0, 50)
    _, low, high = predicted(train("forest", columns(**data), target="y"), data, 0.99)
    assert (low.min(), high.max()) == approx((0, 50), abs=1e-9)


def test_counts_that_are_often_zero_are_not_covered_too_well():
    random = np.random.default_rng(0)
    x = random.normal(size=12_000)
    y = random.poisson(3 * np.exp(x / 3) * random.exponential(size=12_000))
    trained = train("linear", columns(x=x[:4_000], y=y[:4_000]), target="y")
    middle, low, high = predicted(trained, {"x": x[4_000:]}, 0.9)
    inside = (low <= y[4_000:]) & (y[4_000:] <= high)
    assert [inside[x].mean() for x in np.array_split(middle.argsort(), 4)] == approx(
        [0.9] * 4, abs=0.035
    )


def test_a_level_that_the_held_out_rows_cannot_vouch_for_is_refused():
    small, tiny = uneven(39, 0), uneven(20, 0)
    trained = train("linear", columns(**small), target="y")
    predicted(trained, small, 0.9)
    with pytest.raises(InputError, match=r"39 held-out rows, `interval` goes up to 0\.9[45]"):
        predicted(trained, small, 0.99)
    with pytest.raises(InputError, match="this version has none"):
        predicted(train("linear", columns(**tiny), target="y"), tiny, 0.5)


def test_a_scored_file_has_the_intervals_that_predict_gives(client):
    rows, model, classifier = mixed_rows(200), fresh(), fresh()
    dataset = client.upload(rows)["id"]
    client.train("linear", model, dataset=dataset, target="amount", features=["x", "color"])
    expected = client.predict(model, rows, interval=0.8)["intervals"]
    assert "intervals" not in client.predict(model, rows[:1])
    url = client.run(model, "score", dataset=dataset, interval=0.8)["url"]
    scored = pl.read_csv(io.BytesIO(client.get(url).content))
    assert scored["interval_low", "interval_high"].to_numpy() == approx(np.array(expected))
    refused(client.try_predict(model, rows, interval=90), 422, "invalid_request", "interval")
    client.train("logistic", classifier, dataset=dataset, target="label", features=["x"])
    refused(client.try_predict(classifier, rows, interval=0.9), 422, "invalid_request", "regress")


def test_a_curve_shows_how_the_prediction_moves_with_its_column():
    random = np.random.default_rng(0)
    x, kind = random.uniform(-2, 2, 500), random.choice(["a", "b"], 500)
    y = x**2 + 3 * (kind == "b")
    report = train("linear", columns(x=x, kind=kind, y=y), target="y", params={"degree": 2}).report
    curves = {
        x.column: {p.value: p.prediction for p in x.points} for x in report.partial_dependence
    }
    assert curves["kind"]["b"] - curves["kind"]["a"] == approx(3, abs=1e-3)
    assert len(curves["x"]) == 15
    assert np.ptp([mean - value**2 for value, mean in curves["x"].items()]) < 1e-3
    table = columns(x=x, y=np.where(x + random.normal(size=500) > 1, "gone", "stays"))
    (curve,) = train("logistic", table, target="y").report.partial_dependence
    assert curve.label == "gone"
    assert curve.points[0].prediction < 0.1 < 0.7 < curve.points[-1].prediction
