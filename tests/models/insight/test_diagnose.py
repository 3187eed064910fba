"""Diagnosis: the verdict, its curves, and suggestions that work."""

import numpy as np
import pytest

from models.insight.diagnose import diagnose
from models.run import Run
from models.training.driver import run_folds
from tests.support.causes import CAUSES
from tests.support.driver import columns, spec_of, table_of, train
from tests.support.harness import fresh, refused
from tests.support.planted import blob_rows, line_rows
from tests.support.shop import Shop

#: Left to the benchmark, as `neural` is. These families have another cause here.
SLOW = {("xgboost", "high_variance"), ("forest", "good_fit")}


def diagnose_in_process(cause):
    """As `Cause.diagnose` does through a service."""
    fields = cause.request(seed=0)
    table = table_of(fields.pop("rows"))
    before = train(cause.family, table, **fields).report
    baseline = cause.noise if cause.gives_baseline else None
    result = diagnose(spec_of(cause.family, table, **fields), before, "m", baseline, Run())
    first, result = result.suggestions[0], result.model_dump(mode="json")
    if first.request is None:
        return result, False
    fields = {name: x for name, x in first.request.items() if name != "dataset"}
    after = train(first.url.split("/")[2], table, **fields).report
    return result, cause.is_lower(after.metrics.validation, before.metrics.validation)


@pytest.mark.parametrize(
    "cause",
    [x for x in CAUSES if x.family != "neural" and (x.family, x.verdict) not in SLOW],
    ids=lambda x: f"{x.verdict}-{x.family}-{x.signal}",
)
def test_a_known_cause_is_found_and_its_remedy_works(client, cause):
    # These have every verdict, and the service treats all families alike.
    if cause.family == "linear" and (cause.gives_baseline or cause.signal == "bowl"):
        result, lowered = cause.diagnose(client, fresh(), seed=0)
    else:
        result, lowered = diagnose_in_process(cause)
    assert result["verdict"] == cause.verdict, result["summary"]
    assert lowered or cause.verdict == "good_fit"
    assert result["baseline_source"].startswith("You" if cause.gives_baseline else "Estimated")
    sizes = [point["value"] for point in result["learning_curve"]]
    assert sizes == sorted(set(sizes))
    # A fifth of the rows is for testing, and a quarter of the rest for validation.
    assert sizes[-1] == pytest.approx(0.6 * cause.rows, abs=2)
    assert len(result["validation_curve"]["points"]) >= 5


def test_a_recommender_with_too_strong_a_penalty(client):
    result = client.run(Shop(client).train(params={"l2": 100}).model, "diagnose")
    assert (result["verdict"], result["error"]) == ("high_bias", "rmse")
    assert result["suggestions"][0]["validation_error"] < 0.5 * result["validation_error"]


def test_what_cannot_be_diagnosed_is_refused_at_once(client):
    client.train("kmeans", clusters := fresh(), rows=blob_rows())
    refused(client.post(f"/v1/models/{clusters}/diagnose"), 422, "not_diagnosable")
    client.train("linear", tiny := fresh(), rows=line_rows(5), target="y")
    refused(client.post(f"/v1/models/{tiny}/diagnose"), 422, "too_few_rows")


def diagnosed(family, strength, baseline=None, count=5_000, **fields):
    """One row in twenty is positive."""
    random = np.random.default_rng(0)
    x = random.normal(size=(5, count))
    risk = strength * x[0] + random.logistic(size=count)
    table = columns(
        **{f"x{i}": values for i, values in enumerate(x)}, y=risk > np.quantile(risk, 0.95)
    )
    report = train(family, table, target="y", **fields).report
    return diagnose(spec_of(family, table, target="y", **fields), report, "m", baseline, Run())


OVERGROWN = {"n_estimators": 100, "max_depth": 8, "early_stopping_rounds": None}


@pytest.fixture
def fits_once(monkeypatch):
    """For several diagnoses of one table, which would repeat each other's fits."""
    done = {}

    def remembered(data, params, count, run, share):
        key = data.spec.family.name, data.spec.request.model_dump_json(), count, share
        if key not in done:
            done[key] = run_folds(data, params, count, run, share)
        return done[key]

    monkeypatch.setattr("models.insight.experiments.run_folds", remembered)


@pytest.mark.parametrize(("strength", "verdict"), [(1, "high_variance"), (0, "nothing_learned")])
def test_a_rare_class_does_not_hide_overfitting_or_noise(fits_once, strength, verdict):
    for baseline, error in ((None, "log_loss"), (0.05, "error_rate")):
        result = diagnosed("xgboost", strength, baseline, params=OVERGROWN)
        assert (result.verdict, result.error) == (verdict, error)


def test_suggestions_keep_what_was_asked_for():
    weighted = {"class_weight": "balanced"}
    assert diagnosed("logistic", 1, params=weighted).verdict == "good_fit"
    request = {"params": OVERGROWN | weighted, "threshold": {"min_recall": 0.8}}
    result = diagnosed("xgboost", 1, count=1_200, **request)
    steps = [x.request for x in result.suggestions if x.request]
    assert (result.error, len(steps)) == ("weighted_log_loss", 4)
    for request in steps:
        assert request["params"]["class_weight"] == "balanced"
        assert request["threshold"] == {"min_recall": 0.8}


def test_a_version_whose_task_was_guessed():
    x = np.random.default_rng(0).normal(size=100)
    table = columns(x=x, y=np.digitize(x, [-0.5, 0.5]))
    report = train("tree", table, target="y", params={"max_depth": 1}).report
    result = diagnose(spec_of("tree", table, target="y"), report, "m", None, Run())
    assert (result.verdict, result.suggestions[0].request["task"]) == (
        "high_bias",
        "classification",
    )
