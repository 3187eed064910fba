"""A row is neither strange nor wildly answered only because it is later than the training rows."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from tests.support.driver import columns, days, evaluate, outputs, train


def readings(first_day, count_days, epoch=False):
    hours = np.arange(24 * first_day, 24 * (first_day + count_days))
    random, times = np.random.default_rng(first_day), np.datetime64("2024-01-01T00:00") + 60 * hours
    written = times.astype("datetime64[s]").astype(int) if epoch else times.astype(str)
    heat, load = random.normal(size=(2, len(hours)))
    return columns(timestamp=written, heat=heat, load=load + heat)


@pytest.mark.parametrize("epoch", [False, True])
@pytest.mark.parametrize("span", [20, 180, 400])
def test_later_rows_are_flagged_as_often_as_earlier_ones(span, epoch):
    trained = train("anomaly", readings(0, span, epoch), params={"expected_share": 0.05})
    flagged = evaluate(trained, readings(span + 40, 200, epoch)).metrics["flagged_share"]
    assert flagged == approx(0.05, abs=0.035)


@pytest.mark.parametrize("epoch", [False, True])
@pytest.mark.parametrize(
    ("family", "fields"),
    [
        ("linear", {"target": "load"}),
        ("linear", {"target": "load", "params": {"degree": 4}}),
        ("kmeans", {"params": {"k": 3}}),
        ("pca", {"params": {"components": 2}}),
    ],
)
def test_rows_of_ten_years_later_get_ordinary_answers(family, fields, epoch):
    trained = train(family, readings(0, 60, epoch), **fields)
    usual, late = (np.abs(outputs(trained, readings(x, 30, epoch))).mean() for x in (30, 3_650))
    assert late < 2 * usual


def test_a_linear_trend_goes_on_for_half_the_span_and_then_holds():
    trained = train("linear", columns(day=days(np.arange(800)), y=2.0 * np.arange(800)), target="y")
    answers = outputs(trained, columns(day=days([830, 1_190, 9_000])))
    assert answers[:, 0] == approx([1_660, 2_380, 2_397], abs=2)
