"""A param that would have no effect, or that a library cannot take, is refused."""

import math
from contextlib import suppress

import pytest
from pydantic import ValidationError

from models.catalog import FAMILIES
from models.errors import InputError
from tests.support.driver import table_of, train
from tests.support.harness import fresh, ok, refused
from tests.support.planted import PLANTED, blob_rows, line_rows, mixed_rows, rating_rows

LINE = {"rows": line_rows(), "target": "y"}
COLOR = {"rows": mixed_rows(60), "target": "label", "features": ["color"]}
ODD = {"rows": blob_rows(60), "target": "odd"}
CHOICES = {"rows": rating_rows(), "rating": None}
UNUSED = [
    *((x, LINE, {"class_weight": "balanced"}) for x in ("tree", "forest", "xgboost", "neural")),
    ("linear", LINE, {"learning_rate": 0.1}),
    ("linear", LINE, {"max_iterations": 5}),
    ("linear", LINE, {"max_terms": 5}),
    ("logistic", COLOR, {"degree": 2}),
    ("logistic", COLOR, {"scaling": "max"}),
    ("tree", LINE, {"criterion": "gini"}),
    ("forest", LINE, {"max_categories": 5}),
    ("xgboost", LINE | {"split": {"validation": 0}}, {"early_stopping_rounds": 5}),
    ("auto", LINE | {"split": {"validation": 0}}, {"max_members": 2}),
    ("neural", LINE, {"early_stopping": False, "patience": 5}),
    ("neural", LINE, {"layers": [], "dropout": 0.5}),
    ("kmeans", {"rows": line_rows()}, {"max_categories": 5}),
    ("pca", {"rows": line_rows()}, {"max_terms": 5}),
    ("anomaly", ODD, {"expected_share": 0.02}),
    ("anomaly", {"rows": blob_rows(60)}, {"epsilon": 0.1, "expected_share": 0.02}),
    ("collaborative", CHOICES, {"factors": 5}),
    ("collaborative", CHOICES, {"ranker": "ease", "ranker_factors": 5}),
    ("rl", {"rows": PLANTED[-1].rows()}, {"method": "exact", "centers": 5}),
]


@pytest.mark.parametrize(("family", "body", "params"), UNUSED, ids=lambda x: str(x)[:24])
def test_it_is_refused_at_once(client, family, body, params):
    response = client.submit(family, fresh(), **body, params=params)
    refused(response, 422, "invalid_request", f"`params.{list(params)[-1]}` has no effect")


def test_the_job_refuses_what_only_the_data_shows(client):
    counts = [row | {"plays": row["rating"]} for row in rating_rows()]
    job = client.submit("collaborative", fresh(), 60, rows=counts, rating="plays", params={"l2": 1})
    assert "`params.l2` has no effect for implicit" in ok(job)["error"]["detail"]


def test_a_search_may_vary_what_gives_a_param_its_effect(client):
    search = {"params": {"solver": ["direct", "gradient_descent"]}}
    client.train("linear", fresh(), **LINE, params={"learning_rate": 0.5}, search=search)
    response = client.submit(
        "linear", fresh(), **LINE, search={"params": {"learning_rate": [1, 2]}}
    )
    refused(response, 422, "invalid_request", "learning_rate")


@pytest.mark.parametrize(
    "body",
    [
        {"params": {"reg_lambda": 1e-40}},
        {"search": {"params": {"reg_lambda": [1, 1e-40]}}},
        {"search": {"params": {"reg_lambda": {"low": 1e-40, "high": 1, "log": True}}}},
    ],
)
def test_a_number_too_small_for_xgboost_is_refused_at_once(client, body):
    response = client.submit("xgboost", fresh(), **LINE, **body)
    refused(response, 422, "invalid_request", "params.reg_lambda", "1e-37")


def extreme_params(family):
    """Each float param at the ends of its range, and on both sides of single precision's."""
    params = FAMILIES[family].request.model_fields["params"].annotation
    for name, field in params.model_json_schema()["properties"].items():
        for kind in field.get("anyOf", [field]):
            if kind.get("type") == "number":
                below = math.nextafter(kind.get("exclusiveMaximum", 1e38), 0)
                for value in (5e-324, 1e-40, 1e-37, kind.get("maximum", below)):
                    yield {name: value}
        if name == "class_weight":
            yield from ({name: {"yes": x, "no": x}} for x in (5e-324, 1e-37, 1e6))


# The families that need TensorFlow take too long to start.
@pytest.mark.parametrize(
    "case",
    [x for x in PLANTED if x.family not in ("auto", "neural", "conv", "content")],
    ids=lambda case: case.id,
)
def test_an_extreme_number_trains_or_is_refused(case):
    table, fields = table_of(case.rows()[:150]), case.request | {"split": {"folds": 0}}
    if "features" in fields:
        fields["features"] = fields["features"][:2]
    for params in extreme_params(case.family):
        brief = {"n_estimators": 2} if "n_estimators" in case.slow else {}
        with suppress(ValidationError, InputError):
            train(case.family, table, **fields | {"params": params | brief})


def test_xgboost_takes_a_penalty_that_is_tiny_beside_its_target():
    table = table_of([{"x": x, "y": x * 1e19} for x in range(60)])
    trained = train("xgboost", table, target="y", params={"gamma": 1})
    assert trained.report.metrics.test["r2"] > 0.9
