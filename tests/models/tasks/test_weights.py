"""Row weights, in the fit and in every metric, and a threshold from the costs of errors."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from sklearn import metrics

from models.errors import InputError
from models.metrics.classification import choose_threshold
from tests.support.driver import columns, evaluate, outputs, train
from tests.support.harness import fresh, refused

WHOLE = {"validation": 0, "test": 0}


def disputed(count=400):
    """Half of the rows say that y is x, and weigh 50 times as much as those that say -x."""
    random = np.random.default_rng(0)
    x, heavy = random.normal(size=count), np.arange(count) % 2 == 0
    y = np.where(heavy, x, -x) + random.normal(0, 0.1, count)
    return {"x": x, "y": y, "label": y > 0, "w": np.where(heavy, 5_000, 100)}


@pytest.mark.parametrize(
    ("family", "target"),
    [("linear", "y"), ("logistic", "label"), ("tree", "y"), ("forest", "label"), ("xgboost", "y")],
)
def test_heavy_rows_decide_the_fit(family, target):
    data = disputed()
    table = columns(x=data["x"], w=data["w"], **{target: data[target]})
    trained = train(family, table, target=target, weight="w")
    assert [x.name for x in trained.report.inputs] == ["x"]
    low, high = outputs(trained, columns(x=[-1.0, 1.0]))[:, -1]
    assert high - low > (1.5 if target == "y" else 0.6)
    weighted, plain = trained.report.metrics.test, trained.report.unweighted.metrics
    assert weighted[trained.report.objective] < 0.5 * plain[trained.report.objective]


@pytest.mark.parametrize(
    ("family", "params"),
    [
        ("linear", {}),
        ("linear", {"solver": "gradient_descent"}),
        ("linear", {"loss": "poisson"}),
        ("logistic", {"class_weight": "balanced"}),
    ],
)
def test_a_weight_of_three_is_three_rows(family, params):
    random = np.random.default_rng(1)
    x, w = random.normal(size=60), random.integers(0, 4, 60)
    y = random.poisson(np.exp(x)) * 1.0
    y = y if family == "linear" else y > 1
    request = {"target": "y", "split": WHOLE, "params": params | {"l2": 0}}
    weighted = train(family, columns(x=x, y=y, w=w), weight="w", **request).report
    repeated = train(family, columns(x=x.repeat(w), y=y.repeat(w)), **request).report
    assert weighted.details["coefficients"] == approx(repeated.details["coefficients"], rel=1e-4)
    assert weighted.metrics.train == approx(repeated.metrics.train, rel=1e-4)
    assert weighted.baseline.train == approx(repeated.baseline.train)
    assert weighted.rows["without_weight"] == (w == 0).sum()


def test_an_evaluation_weighs_every_metric_as_scikit_learn_does():
    data = disputed(200)
    data["w"] = data["w"] * np.random.default_rng(2).lognormal(size=200)
    table, truth = columns(**data), data["label"]
    trained = train("logistic", table, target="label", features=["x"], weight="w")
    chances, weights = outputs(trained, table)[:, 1], {"sample_weight": data["w"]}
    assert evaluate(trained, table.weighted_by("w")).metrics == approx(
        {
            "accuracy": metrics.accuracy_score(truth, chances >= 0.5, **weights),
            "log_loss": metrics.log_loss(truth, chances, **weights),
            "auc": metrics.roc_auc_score(truth, chances, **weights),
            "average_precision": metrics.average_precision_score(truth, chances, **weights),
            "precision": metrics.precision_score(truth, chances >= 0.5, **weights),
            "recall": metrics.recall_score(truth, chances >= 0.5, **weights),
            "f1": metrics.f1_score(truth, chances >= 0.5, **weights),
        }
    )
    assert any("as `weight`" in x for x in evaluate(trained, table).warnings)


@pytest.mark.parametrize(("bad", "words"), [(-1.0, "is -1"), (np.nan, "is missing")])
def test_a_bad_weight_is_named_by_its_row(bad, words):
    data = disputed(40)
    data["w"] = np.where(np.arange(40) == 6, bad, 1.0)
    with pytest.raises(InputError, match=f"Row 7: its weight 'w' {words}"):
        train("linear", columns(**data), target="y", weight="w")


def test_weights_go_through_the_service_and_others_refuse_them(client):
    data, model = disputed(200), fresh()
    dataset = client.upload(columns(**data).frame.write_csv().encode())["id"]
    request = {"dataset": dataset, "target": "y", "features": ["x"], "weight": "W"}
    version = client.train("linear", model, **request)
    assert version["request"]["weight"] == "w"
    weighted = client.evaluate(model, dataset=dataset, weight="w")["metrics"]
    assert weighted["mae"] < 0.5 * client.evaluate(model, dataset=dataset)["metrics"]["mae"]
    for family, body, mention in [
        ("kmeans", {"dataset": dataset, "weight": "w"}, "linear, logistic"),
        ("forest", request | {"params": {"loss": "poisson"}}, "linear, xgboost, auto"),
    ]:
        response = client.post(f"/v1/{family}/{fresh()}/train", json=body)
        refused(response, 422, "invalid_request", mention)


@pytest.mark.parametrize("seed", range(20))
def test_no_threshold_is_cheaper_than_the_chosen_one(seed):
    random = np.random.default_rng(seed)
    scores, weights = random.random(30).round(1) * 0.9, random.lognormal(size=30)
    truth, (alarm, miss) = random.random(30) < scores + 0.1, random.lognormal(0, 2, 2)

    def cost(threshold):
        flagged = scores >= threshold
        return weights @ (alarm * (flagged & ~truth) + miss * (~flagged & truth))

    rule = {"cost": {"false_positive": alarm, "false_negative": miss}}
    chosen = choose_threshold(truth, scores, rule, weights)
    assert cost(chosen) == approx(min(map(cost, np.linspace(0, 1, 201))))


def test_a_dear_miss_lowers_the_threshold_and_the_cost():
    random = np.random.default_rng(3)
    x = random.normal(size=4_000)
    table = columns(x=x, y=random.random(4_000) < 1 / (1 + np.exp(2 - 2 * x)))
    rule = {"cost": {"false_positive": 1, "false_negative": 10}}
    report = train("logistic", table, target="y", threshold=rule).report
    assert report.threshold == approx(1 / 11, abs=0.05)
    assert report.metrics.test["cost"] < 0.7 * report.baseline.test["cost"]
