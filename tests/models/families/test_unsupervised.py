"""Clustering, projection and anomaly detection."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from tests.support.harness import fresh
from tests.support.planted import blob_rows

WHOLE = {"validation": 0, "test": 0}
POINTS = {"rows": blob_rows(), "features": list("xyzw")}
X = np.array([[row[name] for name in "xyzw"] for row in blob_rows()])


def test_kmeans_finds_k_and_gives_centres_in_own_units(client):
    rows = [row | {"x": 1000 * row["x"], "kind": "abc"[i % 3]} for i, row in enumerate(blob_rows())]
    version = client.train("kmeans", fresh(), rows=rows, features=["x", "y", "kind"])
    assert version["params"]["k"] == 3
    costs = [point["cost"] for point in version["details"]["cost_by_k"]]
    assert (len(costs), costs) == (10, sorted(costs, reverse=True))
    clusters = version["details"]["clusters"]
    centres = {x["centre"]["kind"]: [x["centre"]["x"] / 1000, x["centre"]["y"]] for x in clusters}
    assert np.array([centres[kind] for kind in "abc"]) == approx(
        np.array([[0, 0], [10, 0], [0, 10]]), abs=0.3
    )
    answer = client.predict(version["model"], [cluster["centre"] for cluster in clusters])
    assert answer["predictions"] == [0, 1, 2]
    assert np.diag(answer["distances"]) == approx(0, abs=1e-9)


def test_three_clusters_of_two_points(client):
    version = client.train("kmeans", fresh(), rows=[{"x": 1}, {"x": 5}] * 20, params={"k": 3})
    assert sorted(x["centre"]["x"] for x in version["details"]["clusters"]) == [1, 5]
    assert any("2 distinct points" in warning for warning in version["warnings"])


@pytest.mark.parametrize(("components", "count"), [(1, 1), (0.9, 2), (0.999, 3), (9, 4)])
def test_pca_agrees_with_scikit_learn(client, components, count):
    version = client.train("pca", fresh(), **POINTS, params={"components": components}, split=WHOLE)
    reference = PCA(count).fit(scale(X))
    served = np.array(client.predict(version["model"], blob_rows())["predictions"])
    assert served == approx(reference.transform(scale(X)), abs=1e-8)
    assert version["details"]["explained_variance_ratio"] == approx(
        reference.explained_variance_ratio_
    )
    assert list(version["details"]["loadings"][0].values()) == approx(reference.components_[0])
    error = ((reference.inverse_transform(served) - scale(X)) ** 2).sum(axis=1).mean()
    assert version["metrics"]["train"]["reconstruction_error"] == approx(error, abs=1e-9)


@pytest.mark.parametrize("covariance", ["independent", "full"])
def test_the_score_is_minus_log_density(client, covariance):
    matrix = np.cov(X.T, ddof=0)
    gaussian = stats.multivariate_normal(
        X.mean(axis=0), matrix if covariance == "full" else np.diag(matrix)
    )
    epsilon = float(np.quantile(gaussian.pdf(X), 0.05))
    version = client.train(
        "anomaly", fresh(), **POINTS, params={"covariance": covariance, "epsilon": epsilon}
    )
    answer = client.predict(version["model"], blob_rows())
    assert answer["scores"] == approx(-gaussian.logpdf(X), abs=0.02)
    assert answer["predictions"] == (gaussian.pdf(X) < epsilon).tolist()


def test_labels_choose_the_form_and_epsilon(client):
    version = client.train("anomaly", fresh(), rows=blob_rows(600), target="odd")
    assert (version["positive"], version["params"]["covariance"]) == (1, "full")
    assert version["rows"]["learned_from"] == 570
    assert np.sum(version["evaluation"]["confusion_matrix"]["counts"][1]) == 15
    assert version["metrics"]["test"]["f1"] > 0.9


def test_without_labels_a_share_is_flagged_and_reasons_are_named(client):
    random = np.random.default_rng(0)
    rows = [
        {"heat": heat, "wait": wait, "site": "ab"[i % 2], "alarm": 0}
        for i, (heat, wait) in enumerate(
            zip(random.normal(50, 2, 3_000), random.lognormal(0, 0.5, 3_000), strict=True)
        )
    ]
    model = fresh()
    client.train("anomaly", model, rows=rows, params={"expected_share": 0.02, "gaussianize": True})
    assert np.mean(client.predict(model, rows)["predictions"]) == approx(0.02, abs=0.01)
    usual = {"heat": 50, "wait": 1, "site": "a", "alarm": 0}
    changes = [
        {},
        {"heat": None},
        {"heat": 1e99},
        {"site": "z"},
        {"alarm": 1},
        {"heat": 70, "wait": 40},
    ]
    answer = client.predict(model, [usual | change for change in changes])
    assert answer["reasons"] == [[], [], ["heat"], ["site"], ["alarm"], ["heat", "wait"]]
    assert np.isfinite(answer["scores"]).all()
