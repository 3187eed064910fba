"""`anomaly` on rows that have several modes."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from tests.support.driver import columns, outputs, train


def flagged(trained, **values):
    return (outputs(trained, columns(**values))[:, 0] > trained.report.threshold).tolist()


@pytest.mark.parametrize(
    ("count", "digits", "params"),
    [(150, 3, {}), (9_000, 0, {}), (900, 3, {"covariance": "full", "gaussianize": True})],
)
def test_between_two_states_of_a_machine_is_strange(count, digits, params):
    random = np.random.default_rng(0)
    running = random.random(count) < 0.3
    heat = random.normal(20 + 60 * running, 2).round(digits)
    heat[::17] = np.nan
    speed, noise = random.normal(5 + 20 * running, 1), random.normal(size=count)
    trained = train("anomaly", columns(heat=heat, speed=speed, noise=noise), params=params)
    assert trained.report.params["modes"] == 2
    means = [x["gaussians"]["heat"]["mean"] for x in trained.report.details["modes"]]
    assert means == approx([20, 80], abs=1)
    rows = {"heat": [20, 80, np.nan, 50, 80], "speed": [5, 25, 25, 5, 5], "noise": [0.0] * 5}
    assert flagged(trained, **rows) == [False, False, False, True, True]


def test_four_modes_are_found_and_the_density_sums_to_one():
    random = np.random.default_rng(1)
    x = random.normal(random.choice([0, 30, 60, 90], 2_000), 2)
    trained, grid = train("anomaly", columns(x=x)), np.linspace(-30, 120, 1_500)
    assert trained.report.params["modes"] == 4
    assert np.trapezoid(np.exp(-outputs(trained, columns(x=grid))[:, 0]), grid) == approx(1)


@pytest.mark.parametrize("count", [60, 400, 6_000])
def test_skew_counts_and_a_few_outliers_make_no_mode(count):
    random = np.random.default_rng(2)
    spoiled = random.normal(size=count) + 40 * (np.arange(count) % 50 == 0)
    table = columns(
        skewed=random.lognormal(size=count),
        even=random.random(count),
        counts=random.poisson(2, count),
        stars=random.integers(1, 4, count),
        spoiled=spoiled,
    )
    assert train("anomaly", table).report.params["modes"] == 1
