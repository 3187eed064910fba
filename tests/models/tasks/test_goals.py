"""Losses, a log target and monotone constraints, in each family that has them."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from sklearn import metrics
from sklearn.linear_model import QuantileRegressor, TweedieRegressor

from models.catalog import load_predictor
from models.errors import InputError
from models.insight.diagnose import diagnose
from models.run import Run
from models.tasks.base import PredictOptions
from tests.support.driver import columns, outputs, spec_of, train

WHOLE = {"validation": 0, "test": 0}
NETWORK = {"members": [{"family": "embedding", "params": {"epochs": 8, "dropout": 0}}]}


def prices(count=1_200):
    """The features act as factors, and so does the noise."""
    random = np.random.default_rng(0)
    a, b = random.uniform(-1.5, 1.5, (2, count))
    return {"a": a, "b": b, "y": np.exp(5 + 1.5 * a + b + random.normal(0, 0.3, count))}


@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        ("poisson", TweedieRegressor(power=1, alpha=0, link="log", tol=1e-10, max_iter=1_000)),
        ("tweedie", TweedieRegressor(power=1.5, alpha=0, link="log", tol=1e-10, max_iter=1_000)),
        ("absolute", QuantileRegressor(alpha=0)),
    ],
)
def test_linear_finds_the_coefficients_that_scikit_learn_does(loss, peer):
    data = prices(300)
    data["y"] = data["y"] * (np.arange(300) % 4 > 0)
    table, params = columns(**data), {"loss": loss, "l2": 0}
    trained = train("linear", table, target="y", split=WHOLE, params=params)
    peer.fit(np.column_stack([data["a"], data["b"]]), data["y"])
    report, predicted = trained.report, outputs(trained, table)[:, 0]
    assert list(report.details["coefficients"].values()) == approx(peer.coef_, rel=0.01)
    expected = (
        metrics.mean_absolute_error(data["y"], predicted)
        if loss == "absolute"
        else metrics.mean_tweedie_deviance(data["y"], predicted, power=peer.power)
    )
    assert report.metrics.train[report.objective] == approx(expected)


@pytest.mark.parametrize(("family", "params"), [("xgboost", {}), ("auto", NETWORK)])
@pytest.mark.parametrize("loss", ["absolute", "poisson", "tweedie"])
def test_a_loss_aims_at_its_own_statistic(family, params, loss):
    random = np.random.default_rng(1)
    x = random.integers(0, 2, 6_000)
    y = (1 + 3 * x) * random.exponential(1_000, 6_000)
    trained = train(family, columns(x=x, y=y), target="y", params=params | {"loss": loss})
    statistic = np.median if loss == "absolute" else np.mean
    expected = [statistic(y[x == 0]), statistic(y[x == 1])]
    assert outputs(trained, columns(x=[0, 1]))[:, 0] == approx(expected, rel=0.15)


@pytest.mark.parametrize("family", ["linear", "tree", "forest", "xgboost"])
def test_a_log_target_answers_and_explains_in_its_own_units(family):
    data = prices()
    table = columns(**data)
    trained = train(family, table, target="y", params={"target_transform": "log"})
    predictor = load_predictor(trained.artifact.state)
    rows = predictor.inputs.read_columns(table.frame)
    predicted = predictor.outputs(rows)[:, 0]
    assert predicted.min() > 0
    assert predicted.mean() == approx(data["y"].mean())
    assert trained.report.metrics.test["r2"] > 0.7
    explained = predictor.predict(rows.block(0, 9), PredictOptions(explain=True))["explanations"]
    assert [x["output"] for x in explained] == approx(predicted[:9], rel=1e-6)


@pytest.mark.parametrize("family", ["linear", "embedding"])
def test_a_member_of_a_blend_can_have_a_loss_of_its_own(family):
    data, params = prices(), {"members": [{"family": family, "params": {"loss": "poisson"}}]}
    assert train("auto", columns(**data), target="y", params=params).report.metrics.test["r2"] > 0.7
    with pytest.raises(InputError, match="no negative value"):
        train("auto", columns(**data | {"y": data["y"] - 100}), target="y", params=params)


def test_a_log_target_takes_zeros_and_refuses_less():
    x = np.arange(200) % 10
    request = {"target": "y", "params": {"target_transform": "log"}}
    trained = train("linear", columns(x=x, y=2.0**x - 1), **request)
    assert outputs(trained, columns(x=[0, 5]))[:, 0] == approx([0, 31], abs=0.1)
    for params in ({"target_transform": "log"}, {"loss": "poisson"}):
        with pytest.raises(InputError, match="goes down to -1"):
            train("linear", columns(x=x, y=x - 1), target="y", params=params)


@pytest.mark.parametrize(("are_factors", "chosen"), [(True, "log"), (False, "none")])
def test_xgboost_chooses_its_target_on_validation_and_stays_positive(are_factors, chosen):
    random = np.random.default_rng(2)
    x = random.random((6, 3_000))
    y = np.exp(2 * x.sum(axis=0)) if are_factors else (x**12).sum(axis=0) + 1e-6
    table = columns(y=y, **dict(zip("abcdef", x, strict=True)))
    trained = train("xgboost", table, target="y")
    assert trained.report.params["target_transform"] == chosen
    assert outputs(trained, table).min() > 0


def test_a_diagnosis_suggests_a_log_target_to_linear():
    table = columns(**prices(400))
    report = train("linear", table, target="y").report
    found = diagnose(spec_of("linear", table, target="y"), report, "m", None, Run())
    assert found.suggestions[0].request["params"]["target_transform"] == "log"
    assert found.suggestions[0].url == "/v1/linear/m/train"


@pytest.mark.parametrize(
    ("family", "request_"),
    [
        ("linear", {"target": "y"}),
        ("logistic", {"target": "label", "positive": "high"}),
        ("logistic", {"target": "label", "positive": "low"}),
        ("xgboost", {"target": "y"}),
        ("xgboost", {"target": "label", "positive": "high"}),
        ("auto", {"target": "label", "positive": "low"}),
    ],
)
def test_a_monotone_column_never_moves_the_prediction_the_other_way(family, request_):
    random = np.random.default_rng(3)
    a, b = random.normal(size=(2, 300))
    kind = random.choice(list("abcdefghijklmnop"), 300)
    y = np.sin(3 * a) + 0.3 * a + b + random.normal(0, 0.3, 300)
    table = columns(a=a, b=b, kind=kind, y=y, label=np.where(y > 0, "high", "low"))
    params = {"monotone": {"A": 1, "b": -1}} | ({"budget_seconds": 2} if family == "auto" else {})
    trained = train(family, table, features=["a", "b", "kind"], params=params, **request_)
    output = int(request_.get("positive") == "low")
    grid = dict(zip("ab", (x.ravel() for x in np.mgrid[-4:4:30j, -4:4:30j]), strict=True))
    found = outputs(trained, columns(**grid, kind=["c"] * 900))[:, output].reshape(30, 30)
    assert np.diff(found, axis=0).min() >= -1e-12
    assert np.diff(found, axis=1).max() <= 1e-12
    # One of the two columns does act in its allowed direction.
    assert np.ptp(found) > 0.1


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"params": {"monotone": {"kind": 1}}}, "is a category"),
        ({"params": {"monotone": {"y": 1}}}, "is no feature"),
        ({"params": {"monotone": {"store": 1}}}, "taken for a label"),
        ({"params": {"monotone": {"a": 1}}, "target": "kind"}, "there are 3"),
        (
            {"params": {"monotone": {"a": 1}, "transforms": [{"op": "log1p", "columns": ["a"]}]}},
            "feeds a transform",
        ),
    ],
)
def test_a_constraint_that_cannot_hold_is_refused(request_, words):
    x = np.arange(60)
    table = columns(a=x * 0.5, y=x * 1.5, store=x % 4, kind=np.array(list("uvw"))[x % 3])
    with pytest.raises(InputError, match=words):
        train("xgboost", table, **{"target": "y"} | request_)
