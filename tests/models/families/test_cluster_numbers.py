"""A retrained kmeans keeps the numbers of the live version's clusters."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.run import Run
from models.tables.table import Table
from models.tasks.tabular.numbering import best_numbers
from models.training import driver
from models.training.split import Holdout
from tests.support.driver import outputs, spec_of, table_of, train
from tests.support.harness import eventually, fresh, ok

PLACES = [(0, 0), (20, 0), (0, 20), (20, 20)]
QUICK = {"split": {"folds": 0}}


def blobs(*sizes):
    random = np.random.default_rng(sum(sizes))
    return [
        {"x": x + random.normal(), "y": y + random.normal(), "kind": "abcd"[i]}
        for i, ((x, y), size) in enumerate(zip(PLACES, sizes, strict=False))
        for _ in range(size)
    ]


def params(k=3, **others):
    return {"k": k, "max_k": 0, "restarts": 3, **others}


def retrain(live, table, **fields):
    spec = replace(spec_of("kmeans", table, **QUICK, **fields), live=live.artifact.state)
    return driver.train(spec, Holdout(spec.request.split, 0), driver.local, Run())


def clusters(trained, table):
    return outputs(trained, table)[:, :-2].argmin(axis=1)


@pytest.fixture(scope="module")
def live():
    return train("kmeans", table_of(blobs(90, 60, 30)), params=params(), **QUICK)


@pytest.mark.parametrize(
    ("change", "fields"),
    [
        (pl.col("x"), {"params": params(scaling="none")}),
        (pl.col("x"), {"params": params(4)}),
        (pl.col("kind").replace("a", "e"), {"params": params()}),
        (pl.col("kind").alias("x"), {"params": params()}),
    ],
)
def test_clusters_keep_their_numbers(live, change, fields):
    frame = table_of(blobs(30, 60, 150, 20 * (fields["params"]["k"] - 3))).frame
    table = Table.infer(frame.with_columns(change))
    again = retrain(live, table, **fields)
    expected = frame["kind"].replace_strict(list("abcd"), range(4)).to_numpy()
    assert (clusters(again, table) == expected).all()
    assert [x["rows"] for x in again.report.details["clusters"]] == np.bincount(expected).tolist()
    assert np.argmax(again.report.evaluation["cluster_rows"]) == 2


def test_fewer_clusters_and_fewer_columns(live):
    table = Table.infer(table_of(blobs(30, 90)).frame.drop("y"))
    assert clusters(retrain(live, table, params=params(2)), table).tolist() == [0] * 30 + [1] * 90


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5)), min_size=1, max_size=30))
def test_no_numbering_keeps_more_rows(pairs):
    labels, earlier = np.array(pairs).T
    most = max((np.array(x)[labels] == earlier).sum() for x in permutations(range(4)))
    numbers = best_numbers(labels, earlier, 4)
    assert (sorted(numbers), (numbers[labels] == earlier).sum()) == ([0, 1, 2, 3], most)


def test_retraining_a_schedule_and_a_repeated_request(client):
    model, name, probes = fresh(), fresh(), blobs(1, 1, 1)

    def numbers(version):
        return client.predict(version["model"], probes, version=version["version"])["predictions"]

    first = client.train("kmeans", model, rows=blobs(90, 60, 30), params=params(), **QUICK)
    # The request's own numbering is of other clusters, and so gives way.
    changed = first["request"] | {"dataset": client.upload(blobs(30, 60, 90))["id"]}
    second = client.train("kmeans", model, **changed)
    assert numbers(first) == numbers(second) == [0, 1, 2]
    answer = client.predict(model, probes, version=2, explain=True)
    assert [x["label"] for x in answer["explanations"]] == [0, 1, 2]
    assert [x["output"] for x in answer["explanations"]] == pytest.approx(
        np.diag(answer["distances"])
    )

    repeated = client.train("kmeans", fresh(), **second["request"])
    assert (numbers(repeated), repeated["details"]) == ([0, 1, 2], second["details"])

    client.upload(blobs(20, 300, 200), name=name)
    ok(
        client.put(
            url := f"/v1/models/{model}/schedule", json={"cron": "* * * * * *", "dataset": name}
        )
    )
    job = eventually(lambda: ok(client.get(url))["last_job"])
    ok(client.delete(url), 204)
    assert numbers(client.job({"id": job}, 60)["result"] | {"model": model}) == [0, 1, 2]
