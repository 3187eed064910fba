"""Popularity within a number of days."""

from models.catalog import load_predictor
from models.tasks.recommend import ranking
from tests.support.driver import table_of, train


def test_a_window_of_over_a_year_counts_all_of_its_choices():
    rows = [{"user": f"u{i}", "item": "old", "at": "2020-01-01"} for i in range(5)]
    rows += [{"user": f"u{i}", "item": "new", "at": "2022-01-01"} for i in range(2)]
    trained = train("collaborative", table_of(rows), time="at")
    recommender = load_predictor(trained.artifact.state)
    items = recommender.numbers(["old", "new"])
    assert ranking.popular(recommender, 1_000).at(items).round().tolist() == [5, 2]
    assert ranking.popular(recommender, 400).at(items).round().tolist() == [0, 2]
