"""The definitions from introductory machine learning, which users check by hand."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from models.families.links import probabilities
from tests.support.driver import columns, outputs, train
from tests.support.harness import fresh, ok

HOUSES = [{"size": 1, "price": 300}, {"size": 2, "price": 500}]
WHOLE = {"validation": 0, "test": 0}
SOLVERS = ["direct", "gradient_descent"]


def table(x, y):
    return [{"a": a, "b": b, "y": target} for (a, b), target in zip(x.tolist(), y, strict=True)]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("scaling", ["zscore", "mean", "max", "none"])
def test_two_houses(client, solver, scaling):
    params = {"solver": solver, "scaling": scaling}
    version = client.train("linear", fresh(), rows=HOUSES, target="price", params=params)
    assert version["details"]["coefficients"] == {"size": approx(200, abs=0.01)}
    assert version["details"]["intercept"] == approx(100, abs=0.01)
    assert client.predict(version["model"], [{"size": 1.2}])["predictions"] == [
        approx(340, abs=0.01)
    ]
    assert "none were held out" in version["warnings"][0]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("degree", [1, 2])
def test_l2_is_lambda_on_the_scaled_features(client, solver, degree):
    x = np.random.default_rng(0).normal([5, -40], [2, 30], (50, 2))
    y = x[:, 0] * 2 + x[:, 0] * x[:, 1] / 10
    params = {"l2": 7.0, "solver": solver, "degree": degree}
    version = client.train(
        "linear", fresh(), rows=table(x, y), target="y", params=params, split=WHOLE
    )
    steps = PolynomialFeatures(degree, include_bias=False), StandardScaler(), Ridge(alpha=7.0)
    expected = make_pipeline(*steps).fit(x, y).predict(x)
    assert client.predict(version["model"], table(x, y))["predictions"] == approx(
        expected, abs=1e-3
    )
    # The penalty is no part of the reported error.
    assert version["metrics"]["train"]["mse"] == approx(np.mean((expected - y) ** 2), rel=1e-4)


def test_polynomial_coefficients_are_in_the_columns_units(client):
    rows = [{"x": x, "y": 2 + 3 * x - 0.5 * x**2} for x in range(1990, 2030)]
    details = client.train("linear", fresh(), rows=rows, target="y", params={"degree": 2})[
        "details"
    ]
    assert details["coefficients"] == {"x": approx(3, abs=1e-3), "x^2": approx(-0.5)}


def test_gradient_descent_records_a_falling_cost(client):
    params = {"solver": "gradient_descent", "learning_rate": 0.1, "tolerance": 1e-3}
    details = client.train("linear", fresh(), rows=HOUSES, target="price", params=params)["details"]
    costs = details["cost_history"]
    assert costs[0] == (300**2 + 500**2) / 4
    assert len(costs) == details["iterations"] + 1
    assert np.diff(costs)[-1] >= -1e-3 > np.diff(costs)[:-1].max()


@pytest.mark.parametrize("rate", [2.001, 5, 1e6])
def test_divergence_fails_with_advice(client, rate):
    params = {"solver": "gradient_descent", "learning_rate": rate}
    job = ok(client.submit("linear", fresh(), 60, rows=HOUSES, target="price", params=params))
    assert (job["state"], job["error"]["code"]) == ("failed", "diverged")
    assert "Lower `learning_rate`" in job["error"]["detail"]


def test_sigmoid_and_softmax():
    assert probabilities(np.array([[2 * 1 - 4.5]]))[0, 1] == approx(0.07585818)
    softmax = probabilities(np.array([[-2.28, -2.71, 3.53, -0.20]]))[0]
    assert softmax == approx([0.0029, 0.0019, 0.972, 0.0233], abs=2e-4)
    assert probabilities(np.array([[1e6], [-1e6]])).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3.0}])
def test_logistic_minimizes_the_stated_cost(client, solver, classes, class_weight):
    random = np.random.default_rng(1)
    x = random.normal([5, -40], [2, 30], (90, 2))
    y = np.digitize(x[:, 0] + random.normal(0, 1.5, 90), [4, 7][: classes - 1]).tolist()
    params = {"l2": 3.0, "solver": solver, "class_weight": class_weight}
    version = client.train(
        "logistic", fresh(), rows=table(x, y), target="y", params=params, split=WHOLE
    )
    reference = LogisticRegression(alpha=3, class_weight=class_weight, tol=1e-10, max_iter=999)
    expected = make_pipeline(StandardScaler(), reference).fit(x, y).predict_proba(x)
    served = client.predict(version["model"], table(x, y))["probabilities"]
    assert np.array(served) == approx(expected, abs=1e-4)


@pytest.mark.parametrize("positive", ["a", "b"])
def test_coefficients_and_threshold_speak_of_the_positive_class(client, positive):
    rows = [{"x": x, "y": y} for x, y in enumerate("aababbab")]
    version = client.train("logistic", model := fresh(), rows=rows, target="y", positive=positive)
    details, answer = version["details"], client.predict(model, [{"x": 1}])
    chance = answer["probabilities"][0][answer["classes"].index(positive)]
    assert chance == approx(1 / (1 + np.exp(-details["coefficients"]["x"] - details["intercept"])))
    assert client.predict(model, [{"x": 1}], threshold=chance)["predictions"] == [positive]
    assert client.predict(model, [{"x": 1}], threshold=chance + 1e-9)["predictions"] != [positive]


def test_skewed_classes(client):
    model = fresh()
    client.train(
        "logistic", model, rows=[{"x": x, "y": int(x > 0)} for x in (-2, -1, 1, 2)], target="y"
    )
    counts = {(1, 1): 15, (1, 0): 5, (-1, 1): 10, (-1, 0): 70}
    rows = [{"x": x, "y": y} for (x, y), count in counts.items() for _ in range(count)]
    result = client.evaluate(model, rows=rows)
    figures = [result["metrics"][name] for name in ("precision", "recall", "f1")]
    assert figures == approx([0.75, 0.6, 0.667], abs=1e-3)
    assert result["evaluation"]["confusion_matrix"]["counts"] == [[70, 5], [10, 15]]


@pytest.mark.parametrize("l2", [0, 3])
def test_more_columns_than_rows(l2):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(50, 60)), random.normal(size=40)
    asked = {f"x{i}": column for i, column in enumerate(x.T)}
    learned = columns(**{name: column[:40] for name, column in asked.items()}, y=y)
    trained = train("linear", learned, target="y", params={"l2": l2}, split=WHOLE)
    exact = make_pipeline(StandardScaler(), Ridge(l2 or 1e-9, solver="svd")).fit(x[:40], y)
    assert outputs(trained, columns(**asked))[:, 0] == approx(exact.predict(x), abs=1e-6)
