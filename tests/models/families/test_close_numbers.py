"""Values that differ only past single precision stay apart."""

import numpy as np
import pytest

from models.artifact import pack, unpack
from models.catalog import load_predictor
from models.errors import InputError
from models.features.extract import FeatureExtractor
from models.features.inputs import Inputs
from models.features.native import NativeEncoder
from models.features.params import FeatureParams
from models.features.rows import Rows
from models.insight.drift import ReferenceHistogram
from models.tables.columns import Input
from models.tasks.base import PredictOptions
from tests.support.driver import columns, evaluate, outputs, table_of, train

CLOSE = {
    "days": [20240103, 20240104, 20240105],
    "seconds": [1_700_000_000, 1_700_000_001, 1_700_000_002],
    "either side of a rounding": [1_699_999_950, 1_700_000_070, 1_700_000_200],
    "datetimes": ["2024-01-03 10:00:00", "2024-01-03 10:00:01", "2024-01-03 10:00:02"],
    "nanoseconds": [1_700_000_000_000_000_000 + 1_024 * i for i in range(3)],
    "coordinates": [-122.4194155, -122.4194154, -122.4194153],
    "a sentinel": [-1, 2_000_000_001, 2_000_000_002],
    "two clusters": [100_000_001, 100_000_002, 9_000_000_001, 9_000_000_002],
    "huge": [-2e60, -1e60, 1e39, 1e99],
    "tiny": [0, 1e-60, 2e-60],
    "subnormal": [1e-42, 2e-42, 3e-42],
    "small": [1e-9, 2e-9, 3e-9],
}
NUMBER = Inputs([Input(name="x", type="number")])


def labelled(values, repeats=1):
    return [{"x": x, "y": y} for x, y in zip(values, "abcde", strict=False)] * repeats


def answer(trained, rows, **options):
    predictor = load_predictor(unpack(pack(trained.artifact.state)))
    return predictor.predict(predictor.inputs.read_rows(rows), PredictOptions(**options))


def encoder_for(values):
    rows = Rows(np.asarray(values, float)[:, None])
    return NativeEncoder.fit(FeatureExtractor.fit(NUMBER, rows, FeatureParams(), []), rows), rows


@pytest.mark.parametrize("values", CLOSE.values(), ids=CLOSE)
@pytest.mark.parametrize("family", ["tree", "forest", "xgboost"])
def test_trees_tell_close_values_apart(family, values):
    rows, params = labelled(values), {} if family == "tree" else {"n_estimators": 10}
    trained = train(family, table_of(rows * 5), target="y", params=params)
    assert answer(trained, rows)["predictions"] == [row["y"] for row in rows]


@pytest.mark.parametrize("family", ["logistic", "auto"])
@pytest.mark.parametrize("first", [20240103, 4_000_000_000_000_001])
def test_other_families_tell_them_apart(family, first):
    rows = labelled([first, first + 1, first + 2])
    members = {"members": [{"family": x} for x in ("forest", "xgboost", "logistic")]}
    params = members if family == "auto" else {}
    trained = train(family, table_of(rows * 9), target="y", params=params)
    assert answer(trained, rows)["predictions"] == ["a", "b", "c"]


@pytest.mark.parametrize("family", ["kmeans", "pca", "anomaly"])
def test_an_offset_changes_nothing_without_a_target(family):
    x = np.arange(24.0) ** 2 % 17
    small, large = (outputs(train(family, t), t) for t in (columns(x=x), columns(x=x + 1.7e9)))
    np.testing.assert_allclose(large, small, atol=1e-5)


def test_a_transform_is_ranked_too():
    rows = [{"a": 40_000 + i % 3, "b": 1e5, "y": "abc"[i % 3]} for i in range(9)]
    rows = [row | {"a": 1e9 + row["a"], "z": 0} for row in rows]
    params = {"transforms": [{"op": "ratio", "columns": ["a", "b"]}]}
    trained = train("tree", table_of(rows), target="y", features=["z"], params=params)
    assert answer(trained, rows[:3])["predictions"] == ["a", "b", "c"]


@pytest.mark.parametrize("family", ["tree", "xgboost"])
def test_a_large_target_and_its_explanation(family):
    rows = [{"x": 2e9 + i % 3, "y": 1.7e9 + i % 3 / 4} for i in range(24)]
    trained = train(family, table_of(rows), target="y", task="regression")
    found, expected = answer(trained, rows[:3], explain=True), [row["y"] for row in rows[:3]]
    assert found["predictions"] == pytest.approx(expected, abs=0.01)
    assert [x["output"] for x in found["explanations"]] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("name", [name for name in CLOSE if name not in ("days", "datetimes")])
def test_a_trees_nodes_lead_to_its_answers(name):
    rows = labelled([*CLOSE[name], None])
    trained = train("tree", table_of(rows), target="y")
    nodes = trained.report.details["nodes"]
    for row in rows:
        node = nodes[0]
        while "left" in node:
            side = node["missing_goes"]
            if row["x"] is not None:
                side = "right" if row["x"] >= node["right_from"] else "left"
            node = nodes[node[side]]
        assert node["prediction"] == row["y"]


@pytest.mark.parametrize("seed", range(20))
def test_encoding_keeps_the_order_of_any_clusters(seed):
    random = np.random.default_rng(seed)
    centers = random.choice([-1, 1], 3) * 10 ** random.uniform(-80, 80, 3)
    steps = random.integers(0, random.choice([3, 50, 2_000]), (3, random.choice([9, 1_500])))
    values = np.append(centers[:, None] * (1 + steps * 1e-10), [0, np.nan])
    encoder, rows = encoder_for(values)
    encoded = encoder.encode_for_training(rows)[:, 0]
    np.testing.assert_array_equal(rows.values[:, 0], values)
    np.testing.assert_array_equal(*(np.unique_inverse(x)[1] for x in (encoded, values)))
    for threshold in random.choice(encoded[:-1], 5):
        shown = encoder.in_original_units(0, threshold)
        np.testing.assert_array_equal(values >= shown, encoded >= threshold)


def test_a_long_table_keeps_rare_values_apart_and_its_ranks_few():
    encoder, rows = encoder_for(np.append(np.zeros(200_000), [2e9, 2e9 + 1]))
    assert len(np.unique(encoder.encode_for_training(rows))) == 3
    encoder, rows = encoder_for(1.7e9 + np.arange(200_000))
    assert np.unique_counts(encoder.encode_for_training(rows)).counts.max() < 15
    assert len(pack(encoder.state)) < 150_000


@pytest.mark.parametrize("count", [100, 3_000, 100_000])
def test_ordinary_columns_are_left_as_they_are(count):
    random = np.random.default_rng(count)
    ordinary = [
        random.normal(100, 15, count),
        random.random(count),
        random.lognormal(4, 1, count).round(2),
        random.integers(0, 10**7, count),
        random.integers(0, 30, count) * 0.1 + random.integers(0, 30, count) * 0.1,
        1_704_067_200 + 86_400 * random.integers(0, 900, count),
        np.full(count, np.nan),
    ]
    assert [i for i, x in enumerate(ordinary) if encoder_for(x)[0].state["rankings"]] == []


def test_drift_names_close_bins_apart():
    values = 1.7e9 + np.arange(3.0)[:, None].repeat(10, axis=0)
    histogram = ReferenceHistogram.fit(NUMBER, values)
    (drift,) = histogram.compare(NUMBER, histogram.count(values))
    assert drift.bins[2:5] == ["from 1700000000", "from 1700000001", "from 1700000002"]


def test_episodes_of_large_states_end_where_the_chain_breaks():
    steps = [{"state": 2e9 + i, "next_state": 2e9 + i + 1} for i in (0, 1, 2, 0, 1, 2)]
    table = table_of([x | {"action": "go", "reward": 1} for x in steps])
    assert evaluate(train("rl", table), table).evaluation["episodes"] == 2


def test_ratings_that_would_merge_are_refused():
    rows = [{"user": f"u{i % 4}", "item": f"i{i % 5}", "stars": 1e8 + i % 3} for i in range(20)]
    with pytest.raises(InputError, match="Subtract 100000000"):
        train("collaborative", table_of(rows), rating="stars")
