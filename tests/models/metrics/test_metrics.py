"""Metrics, and their table."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from models.metrics import as_loss
from models.metrics.regression import regression_metrics
from models.tasks.tabular.classification import ClassificationHead

seeds = st.integers(0, 2**31)


@given(seeds, st.integers(2, 5))
def test_metrics_agree_with_scikit_learn(seed, classes):
    random = np.random.default_rng(seed)
    y = np.r_[np.arange(classes), random.integers(0, classes, 40)]
    # Coarse scores, so that there are ties.
    scores = random.integers(1, 6, (len(y), classes)) + np.eye(classes)[y]
    scores /= scores.sum(axis=1, keepdims=True)
    labels = {"column": {"name": "y", "type": "number"}, "classes": list(range(classes))}
    head = ClassificationHead(
        {"labels": labels, "positive": 1 if classes == 2 else None, "threshold": 0.5}
    )
    predicted = (scores[:, 1] >= 0.5) if classes == 2 else scores.argmax(axis=1)
    precision, recall, f1, _ = reference.precision_recall_fscore_support(
        y, predicted, average="binary" if classes == 2 else "macro", zero_division=0
    )
    expected = {
        "accuracy": reference.accuracy_score(y, predicted),
        "log_loss": reference.log_loss(y, scores),
        "auc": reference.roc_auc_score(
            y, scores[:, 1] if classes == 2 else scores, multi_class="ovr"
        ),
        "precision": precision,
        "recall": recall,
        "f1": f1,
    }
    if classes == 2:
        expected["average_precision"] = reference.average_precision_score(y, scores[:, 1])
    assert head.metrics(y.astype(float), scores) == pytest.approx(expected, abs=1e-9)
    truth, guess = random.normal(size=(2, 30))
    assert regression_metrics(truth, guess) == pytest.approx(
        {
            "rmse": reference.root_mean_squared_error(truth, guess),
            "mse": reference.mean_squared_error(truth, guess),
            "mae": reference.mean_absolute_error(truth, guess),
            "r2": reference.r2_score(truth, guess),
        },
        abs=1e-9,
    )


def test_the_table_gives_each_direction():
    assert [as_loss(x, 2.0) for x in ("rmse", "mean_score", "auc", "ndcg_at_25")] == [2, 2, -2, -2]
    with pytest.raises(KeyError):
        as_loss("undeclared_error", 1.0)
