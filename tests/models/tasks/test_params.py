"""A param that would have no effect is refused, in every family."""

import pytest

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
