"""Diagnosis: the verdict, its curves, and suggestions that work."""

import pytest

from tests.support.causes import CAUSES
from tests.support.harness import fresh, refused
from tests.support.planted import blob_rows, line_rows
from tests.support.shop import Shop


@pytest.mark.parametrize(
    "cause",
    [x for x in CAUSES if x.family != "neural"],
    ids=lambda x: f"{x.verdict}-{x.family}-{x.signal}",
)
def test_a_known_cause_is_found_and_its_remedy_works(client, cause):
    result, lowered = cause.diagnose(client, fresh(), seed=0)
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
