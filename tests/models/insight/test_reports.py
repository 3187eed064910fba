"""What a report says beyond its metrics: curves, intervals, checks, mistakes and explanations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from sklearn import datasets
from sklearn import metrics as reference

from models.insight.curves import threshold_curve
from models.insight.intervals import intervals
from models.metrics.regression import regression_metrics
from models.tasks.tabular.classification import ClassificationHead
from tests.support.driver import columns, evaluate, train
from tests.support.harness import fresh
from tests.support.planted import FEATURES, mixed_rows


def table(**values):
    return [
        dict(zip(values, row, strict=True))
        for row in zip(*(np.asarray(x).tolist() for x in values.values()), strict=True)
    ]


def codes(version):
    return {check["code"]: check["columns"] for check in version["checks"]}


def test_a_threshold_from_the_curve_gives_its_counts(client):
    rows, model = mixed_rows(seed=2), fresh()
    client.train("tree", model, rows=mixed_rows(), target="label", features=["color", "member"])
    evaluation = client.evaluate(model, rows=rows)["evaluation"]
    truth = np.array([row["label"] == "yes" for row in rows])
    assert 2 <= len(evaluation["curve"]) <= 6
    for point in evaluation["curve"]:
        said = (
            np.array(client.predict(model, rows, threshold=point["threshold"])["predictions"])
            == "yes"
        )
        assert reference.confusion_matrix(truth, said).ravel().tolist() == [
            point[x] for x in ("tn", "fp", "fn", "tp")
        ]
    assert sum(x["rows"] * x["observed"] for x in evaluation["calibration"]) == approx(truth.sum())


@given(st.integers(0, 2**31))
def test_curves_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    truth, scores = np.r_[True, False, random.random(40) < 0.3], random.random(42).round(1)
    curve = threshold_curve(truth, scores)
    false_rates, recalls, _ = reference.roc_curve(truth, scores, drop_intermediate=False)
    precisions = reference.precision_recall_curve(truth, scores)[0][-2::-1]
    for name, expected in (
        ("false_positive_rate", false_rates[1:]),
        ("recall", recalls[1:]),
        ("precision", precisions),
    ):
        assert [point[name] for point in curve] == approx(expected, abs=1e-9)


@pytest.mark.parametrize("count", [150, 30_000])
def test_intervals_cover_the_truth_19_times_in_20(count):
    covered = []
    for errors in np.random.default_rng(0).normal(size=(200, count)):

        def metrics(rows, errors=errors):
            return regression_metrics(errors[rows], 0 * errors[rows])

        low, high = intervals(metrics(np.arange(count)), metrics, count)["rmse"]
        covered.append(low < 1 < high)
    assert 0.9 <= np.mean(covered) <= 0.99


def test_small_tables_are_cross_validated_unasked(client):
    def trained(count, **split):
        return client.train(
            "linear",
            fresh(),
            rows=mixed_rows(count),
            target="amount",
            features=FEATURES,
            split=split,
        )

    small = trained(300)
    assert small["cross_validation"]["folds"] == 5
    assert small["cross_validation"]["mean"]["rmse"] == approx(0.33, abs=0.05)
    low, high = small["intervals"]["rmse"]
    assert low < small["metrics"]["test"]["rmse"] < high
    assert trained(300, folds=0)["cross_validation"] is trained(1_200)["cross_validation"] is None
    assert trained(1_200, folds=3, time="joined")["cross_validation"]["folds"] == 3
    assert small["checks"] == []


def test_checks(client):
    random = np.random.default_rng(0)
    a, b, noise = random.poisson(20, 600), random.poisson(90, 600), random.normal(size=600)

    def checked(family, **values):
        version = client.train(family, fresh(), rows=table(noise=noise, **values), target="y")
        assert all(check["detail"] in version["warnings"] for check in version["checks"])
        return codes(version)

    assert checked("xgboost", a=a, b=b, y=a + b) == {"leak": ["a", "b"]}
    assert checked("linear", copy=np.log(a + b), y=a + b) == {"leak": ["copy"]}
    assert checked("logistic", reason=np.where(a > 22, "moved", None), y=a > 22) == {
        "leak": ["reason"]
    }
    assert checked("logistic", a=a, y=a + 3 * random.normal(size=600) > 29).keys() == {
        "skewed_classes"
    }
    assert checked("forest", a=a, y=random.normal(size=600)).keys() == {"no_better_than_baseline"}


def test_duplicates_stay_on_one_side(client):
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    version = client.train("forest", fresh(), rows=table(x=x, y=y) * 3, target="y")
    assert codes(version).keys() == {"duplicate_rows", "no_better_than_baseline"}


def test_mistakes_are_traced_to_their_slices(client):
    random = np.random.default_rng(0)
    x = random.normal(size=3_000)
    age = random.integers(20, 60, 3_000)
    shop = random.choice(list("abcde"), 3_000)
    y = x + random.normal(size=3_000) * (0.1 + 2 * (shop == "c") + (age >= 50))
    y[7] += 100
    rows, model = table(x=x, age=age, shop=shop, y=y), fresh()
    version = client.train("linear", model, rows=rows[8:], target="y")
    first, second = version["evaluation"]["error_slices"]
    assert (first["column"], first["value"], second["column"], second["to"]) == (
        "shop",
        "c",
        "age",
        59,
    )
    assert first["share_of_rows"] == approx(0.2, abs=0.05)
    assert first["share_of_errors"] > 0.5
    assert [entry["column"] for entry in version["importances"] if entry["share"] > 0.05] == ["x"]

    worst = client.evaluate(model, rows=[rows[0] | {"y": None}, *rows[1:]])["evaluation"][
        "worst_rows"
    ][0]
    assert (worst["row"], worst["actual"], worst["values"]["shop"]) == (7, y[7], shop[7])


def test_a_linear_explanation_is_the_weight_times_the_distance_from_the_mean(client):
    a, b = np.random.default_rng(0).normal(5, 2, (2, 50))
    client.train("linear", model := fresh(), rows=table(a=a, b=b, y=3 * a - b), target="y")
    (explanation,) = client.predict(model, [{"a": 1, "b": 2}], explain=True)["explanations"]
    assert explanation["contributions"] == approx({"a": 3 * (1 - a.mean()), "b": b.mean() - 2})


@pytest.mark.parametrize(
    ("caught", "low", "high"), [(0, 0, 0.0352), (1, 0.0002, 0.0529), (103, 0.9648, 1)]
)
def test_a_recall_near_its_bounds_has_the_exact_interval(caught, low, high):
    labels = {"column": {"name": "y", "type": "number"}, "classes": [0, 1]}
    head = ClassificationHead({"labels": labels, "positive": 1, "threshold": 0.5})
    y, scores = (np.arange(2_000) < 103) * 1.0, np.where(np.arange(2_000) < caught, 0.9, 0.1)
    outputs = np.column_stack([1 - scores, scores])
    found = head.intervals(y, outputs, head.metrics(y, outputs), None)
    assert found["recall"] == approx((low, high), abs=0.001 if caught != 1 else 0.01)
    assert found["auc"][0] < 0.99


def test_a_small_table_that_is_nearly_separable_gets_a_sound_penalty():
    x, y = datasets.load_breast_cancer(return_X_y=True)

    def loss(seed):
        parts = np.split(np.random.default_rng(seed).permutation(len(y)), [130])
        known, rest = (
            columns(**{f"x{i}": v[at] for i, v in enumerate(x.T)}, y=y[at]) for at in parts
        )
        return evaluate(train("logistic", known, target="y"), rest).metrics["log_loss"]

    assert max(map(loss, range(8))) < 0.15


def test_class_weights_set_the_objective_and_the_checks():
    random = np.random.default_rng(0)
    x = random.normal(size=4_000)
    table = columns(x=x, y=x + random.logistic(size=4_000) > 3.3)
    report = train("logistic", table, target="y", params={"class_weight": "balanced"}).report
    assert report.objective == "weighted_log_loss"
    assert report.baseline.test["weighted_log_loss"] == approx(np.log(2))
    assert report.metrics.test["log_loss"] > report.baseline.test["log_loss"]
    assert [check.code for check in report.checks] == ["skewed_classes"]


def test_a_detector_that_flags_most_rows_fails_a_check():
    random = np.random.default_rng(0)
    table = columns(x=random.normal(size=1_000), y=random.random(1_000) < 0.27)
    assert "flags_most_rows" in [x.code for x in train("anomaly", table, target="y").report.checks]


@given(st.integers(0, 2**31), st.integers(1, 60), st.integers(2, 4), st.booleans())
def test_an_interval_is_finite_and_holds_its_figure(seed, count, classes, grouped):
    random = np.random.default_rng(seed)
    labels = {"column": {"name": "y", "type": "number"}, "classes": list(range(classes))}
    state = {"labels": labels, "positive": 1 if classes == 2 else None, "threshold": 0.5}
    head = ClassificationHead(state | {"class_weight": "balanced"})
    y, outputs = random.integers(0, classes, count) * 1.0, random.dirichlet([0.2] * classes, count)
    metrics, units = head.metrics(y, outputs), random.integers(0, 3, count) if grouped else None
    for name, (low, high) in head.intervals(y, outputs, metrics, units).items():
        assert 0 <= low <= metrics[name] + 1e-12 <= high + 2e-12 < np.inf, name


@pytest.mark.parametrize("family", ["linear", "tree"])
def test_a_wide_table_lists_its_200_most_important_columns(family):
    random = np.random.default_rng(0)
    x = random.normal(size=(700, 900 if family == "tree" else 300))
    y = 3 * x[:, 17] + 2 * x[:, 150] + x[:, -1] ** 3 + 0.1 * random.normal(size=len(x))
    wide = columns(**{f"x{i}": column for i, column in enumerate(x.T)}, y=y)
    found = train(family, wide, target="y", refit=False, split={"folds": 0}).report.importances
    assert len(found) == 200
    assert {x.column for x in found[:3]} == {"x17", "x150", f"x{x.shape[1] - 1}"}
