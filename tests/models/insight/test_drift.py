"""Drift of predictions, and which shifts are worth an alert."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.serving.drift import Sampler
from models.artifact import pack, unpack
from models.catalog import load_predictor
from models.insight.reference import DriftReference
from models.insight.repeats import RepeatFilter, row_shares
from models.insight.shift import WINDOW_ROWS, judge
from models.tasks.base import PredictOptions
from tests.support.driver import columns, days, train


class Served:
    def __init__(self, family, data, without=(), **fields):
        state = unpack(pack(train(family, columns(**data), **fields).artifact.state))
        self.predictor = load_predictor(state)
        state = {name: x for name, x in state.items() if name not in without}
        self.reference = DriftReference.of(self.predictor.inputs, state)
        self.sampler = Sampler(self.reference)

    def counts(self, data):
        rows = self.predictor.inputs.read_columns(columns(**data).frame)
        self.sampler.add(rows, self.predictor.predict(rows, PredictOptions()))
        return self.sampler.take_counts()

    def predictions(self, data):
        return self.reference.compare(self.counts(data).served)[1]

    def alert(self, data):
        window = self.counts(data).window
        assert sum(window[0]) >= WINDOW_ROWS
        return judge(self.reference.baselines, window).detail


def noisy(seed, shift=0, count=1_500):
    x, a, b, noise = np.random.default_rng(seed).normal(size=(4, count))
    y = x + shift + 2 * noise
    labels = {
        "two": np.where(y > 0, "yes", "no"),
        "three": np.array(list("lmh"))[np.digitize(y, [-1, 1])],
    }
    return {"x": x + shift, "a": a, "b": b, "y": y} | labels


@pytest.mark.parametrize(
    ("family", "target", "column"),
    [
        ("forest", "two", "probability"),
        ("forest", "y", "prediction"),
        ("tree", "y", "prediction"),
        ("logistic", "three", "prediction"),
        ("anomaly", None, "score"),
        ("kmeans", None, "cluster"),
    ],
)
def test_predictions_drift_only_when_the_rows_do(family, target, column):
    fields = {"features": ["x", "a", "b"]} | ({"target": target} if target else {})
    served = Served(family, noisy(0), **fields)
    found = [served.predictions(x) for x in (noisy(0), noisy(1), noisy(2, shift=3))]
    assert [(x.column, x.level) for x in found] == [(column, "none")] * 2 + [(column, "large")]
    assert served.alert(noisy(3)) is None


def test_a_model_that_knows_its_rows_by_heart_shows_no_drift_on_new_ones():
    def texts(seed, share=0.5):
        random = np.random.default_rng(seed)
        glad = random.random(1_200) < share
        words = random.integers(0, 1_500, (1_200, 12)) + 400 * glad[:, None]
        return {"note": [" ".join(f"w{x}" for x in row) for row in words], "glad": glad}

    served = Served("logistic", texts(0), target="glad", params={"l2": 0.001})
    own, new = (np.array(served.predictions(texts(seed)).served) for seed in (0, 1))
    assert np.abs(own - new).sum() / 2 > 0.2
    assert [served.predictions(texts(seed)).level for seed in (0, 1)] == ["none", "none"]
    assert served.alert(texts(2)) is None
    assert "the predictions" in served.alert(texts(3, share=1))


def test_anomalies_at_their_usual_rate_are_no_drift():
    def with_faults(seed):
        is_fault = np.arange(1_500) % 12 == 0
        return noisy(seed, shift=9 * is_fault) | {"fault": is_fault}

    served = Served("anomaly", with_faults(0), target="fault", features=["x", "a"])
    assert served.predictions(with_faults(1)).level == "none"


def test_a_prediction_that_is_rounded_otherwise_keeps_its_bin():
    data = {"g": np.array(list("abc") * 100), "y": np.tile([-1.1, 2.3, 7.7], 100)}
    served = Served("linear", data, target="y")
    rows = served.predictor.inputs.read_columns(columns(**data).frame)
    answers = served.predictor.predict(rows, PredictOptions())["predictions"]
    counts = [
        served.reference.count(rows.values, answers * x, None) for x in (1 - 1e-7, 1, 1 + 1e-7)
    ]
    assert counts[0] == counts[1] == counts[2]


def hourly(hours, seed=0):
    """Weather that follows the seasons, beside a calendar, a counter and what follows nothing."""
    day, (gust, price) = hours // 24, np.random.default_rng(seed).normal(size=(2, len(hours)))
    warmth = np.sin(day / 58) + gust / 20
    calendar = {"yr": 2024 + day // 365, "mnth": day % 365 // 31 + 1, "hr": hours % 24}
    rest = {"batch": day // 3, "warmth": warmth, "price": price, "y": warmth + price}
    return calendar | rest | {"date": days(day)}


@pytest.mark.parametrize("table", ["in order", "shuffled", "shuffled without dates"])
def test_one_day_is_narrower_than_training_and_no_drift(table):
    hours = np.arange(0, 24 * 500, 5)
    data = hourly(hours if table == "in order" else np.random.default_rng(0).permutation(hours))
    if table != "shuffled":
        del data["date"]
    served = Served("linear", data, target="y", features=[x for x in data if x != "y"])
    for day in range(510, 900, 45):
        assert served.alert(hourly(np.full(400, 24 * day + 8), day)) is None
    today = hourly(np.full(400, 24 * 520), 1)
    assert "'price'" in served.alert(today | {"price": today["price"] + 1.5})
    assert "'warmth' (100% out of range" in served.alert(
        today | {"warmth": today["warmth"] * 50 + 50}
    )


def test_a_column_of_mostly_zeros_can_shift():
    data = noisy(0) | {"debt": (np.random.default_rng(5).random(1_500) < 0.04) * 1}
    served = Served("linear", data, target="y", features=["x", "debt"])
    assert "'debt'" in served.alert(data | {"debt": 1 - data["debt"]})


def test_new_groups_are_no_drift_where_the_split_expects_them():
    def visits(seed):
        patients = np.random.default_rng(seed).integers(0, 60, 1_500)
        return noisy(seed) | {"patient": [f"p{seed}-{x}" for x in patients]}

    served = Served(
        "linear", visits(0), target="y", features=["x", "patient"], split={"group": "patient"}
    )
    assert served.alert(visits(1)) is None


def test_a_probe_is_left_out_and_a_small_population_is_not():
    def at(seconds):
        return {"sent": (np.datetime64("2025-01-01T00:00:00") + seconds).astype(str)}

    served = Served(
        "linear", noisy(0) | at(np.arange(1_500) * 999), target="y", features=["x", "a", "sent"]
    )
    probes = (
        {"x": np.full(100, 99.5), "a": np.zeros(100)} | at(np.arange(100) + 100 * i)
        for i in range(20)
    )
    assert sum(sum(served.counts(x).window[0]) for x in probes) == 2
    mixed = noisy(1, count=500) | at(np.arange(500))
    mixed["x"][:250], mixed["a"][:250] = 99.5, 0
    assert served.alert(mixed) is None
    few = {name: np.tile(x, 4) for name, x in noisy(2, 3, count=120).items()} | at(np.arange(480))
    assert all("'x'" in served.alert(few) for _ in range(3))


@given(st.lists(st.integers(1, 200), min_size=1, max_size=40))
def test_rows_that_repeat_as_in_training_keep_their_shares(weights):
    shares, random = np.array(weights) / sum(weights), np.random.default_rng(0)
    known, served = random.choice(len(shares), (2, 2_000), p=shares).astype(np.uint64)
    passed = served[RepeatFilter(row_shares(known)).passing(served)].astype(int)
    assert np.abs(np.bincount(passed, minlength=len(shares)) / len(passed) - shares).sum() < 0.2
    assert len(passed) > 1_700


def test_an_earlier_version_is_followed_by_its_inputs_alone():
    new = ("variation", "repeats", "predicted")
    served = Served("linear", noisy(0), new, target="y", features=["x", "a"])
    counts = served.counts(noisy(1, shift=4)).served
    features, predictions = served.reference.compare(counts)
    assert (len(counts), features[0].level, predictions) == (2, "large", None)
    assert served.alert(noisy(2)) is None
    assert "'x'" in served.alert(noisy(3, shift=4))
