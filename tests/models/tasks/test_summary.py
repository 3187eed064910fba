"""The sentence that says how good a version is."""

import pytest

from models.tasks.reports import BySplit, Report
from models.tasks.summary import summarize


@pytest.mark.parametrize(("positive", "shown"), [(True, "true"), (False, "false"), ("No", "No")])
def test_the_positive_class_is_spelled_as_in_json(positive, shown):
    figures = BySplit(test={"accuracy": 0.8, "recall": 0.5})
    report = Report.model_construct(positive=positive, metrics=figures, baseline=figures)
    assert summarize(report, "classification").endswith(f"of the cases of '{shown}'.")
