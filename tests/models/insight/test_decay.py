"""How often the tests on live outcomes cry wolf, and how often they miss."""

import numpy as np
import pytest

from models.insight.decay import LabelledPredictions, ReportedMetrics, find_decay, find_verdict
from models.tasks.tabular.classification import ClassificationHead
from models.tasks.tabular.regression import RegressionHead

LABELS = {"column": {"name": "y", "type": "category"}, "classes": ["a", "b"], "counts": [1, 1]}


def amounts(random, count, factor=1.0):
    predicted = random.normal(size=count)
    y = predicted + factor * random.laplace(size=count)
    return LabelledPredictions(RegressionHead({"target": "y"}), y, predicted[:, None])


def classes(random, count, factor=1.0):
    """A quarter of the answers are wrong, times `factor`."""
    chance = random.random(count)
    y = (random.random(count) < chance) ^ (random.random(count) < (factor - 1) / 2)
    head = ClassificationHead({"labels": LABELS, "positive": 1, "threshold": 0.5, "rule": None})
    return LabelledPredictions(head, y * 1.0, np.column_stack([1 - chance, chance]))


def report_of(measured):
    return ReportedMetrics(measured.metrics, measured.intervals)


@pytest.mark.parametrize("draw", [amounts, classes])
def test_no_change_is_seldom_worse_and_a_quarter_more_error_is(draw):
    random, months = np.random.default_rng(0), 100
    reports = [report_of(draw(random, 1_500)) for _ in range(months)]
    assert sum(bool(find_decay(draw(random, 1_000), x)) for x in reports) < 0.05 * months
    assert sum(bool(find_decay(draw(random, 1_000, 1.25), x)) for x in reports) > 0.9 * months


def test_earlier_outcomes_make_up_for_a_report_on_few_rows():
    random = np.random.default_rng(0)
    vague = ReportedMetrics({"mae": 1.0}, {"mae": (0.6, 1.6)})
    latest, earlier = amounts(random, 1_000, 1.25), amounts(random, 5_000)
    assert find_decay(latest, vague) is None
    assert "mae" in find_decay(latest, vague, earlier=earlier)
    assert (
        find_decay(latest, ReportedMetrics({"mae": 1.3}, vague.intervals), earlier=earlier) is None
    )


def test_equal_versions_seldom_get_a_winner_however_often_one_looks():
    random, winners = np.random.default_rng(0), 0
    for _ in range(400):
        first, second = amounts(random, 3_200), amounts(random, 3_200)
        looks = [np.arange(100 * 2**x) for x in range(6)]
        verdicts = {find_verdict(first.take(x), second.take(x), False)[0] for x in looks}
        winners += bool(verdicts & {"better", "worse"})
    assert winners < 0.05 * 400
    assert find_verdict(amounts(random, 2_000), amounts(random, 2_000, 0.75), False)[0] == "better"
    assert find_verdict(classes(random, 2_000), classes(random, 2_000, 1.5), False)[0] == "worse"
