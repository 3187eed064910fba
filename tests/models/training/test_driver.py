"""The training driver, with each task and each executor."""

from collections import Counter
from functools import partial

import distributed
import numpy as np
import pytest
from pydantic import ValidationError

from models.catalog import load_predictor
from models.column_types import text
from models.tables.table import Table
from models.training import driver
from models.training.distributed import DaskExecutor
from models.training.split import HashHoldout
from tests.support.driver import columns, outputs, spec_of, table_of, train
from tests.support.planted import FEATURES, mixed_rows, rating_rows, walk_rows


@pytest.mark.parametrize(
    ("family", "rows", "fields"),
    [
        ("linear", mixed_rows, {"target": "amount"}),
        ("collaborative", rating_rows, {"rating": "rating"}),
        ("rl", walk_rows, {}),
    ],
)
def test_every_task_is_fitted_refitted_and_cross_validated_alike(family, rows, fields):
    fitted = []

    def executor(data, examples, validation, params, run):
        fitted.append(params)
        fit = driver.local(data, examples, validation, params, run)
        fitted.append(fit.params)
        return fit

    table = table_of(rows())
    report = train(family, table, executor=executor, split={"folds": 3}, **fields).report
    _, settled, refitted_with, _ = fitted
    assert refitted_with.model_dump(mode="json") == report.params
    # A recommender's blend is settled after the family's fit.
    of_family = settled.model_dump(mode="json", exclude={"blend"})
    assert of_family == {x: y for x, y in report.params.items() if x != "blend"}
    sizes = [report.rows[part] for part in ("train", "validation", "test")]
    assert sum(sizes) == report.rows["learned_from"] == len(table)
    assert report.cross_validation.folds == 3
    assert report.cross_validation.mean[report.objective] > 0
    with pytest.raises(ValidationError, match="frozen"):
        report.warnings = []


def test_a_cell_is_prepared_once_for_the_fit_the_folds_and_the_refit(monkeypatch):
    prepared, tokenize = Counter(), text.terms_of

    def counted(cell, separator):
        prepared[cell] += 1
        return tokenize(cell, separator)

    monkeypatch.setattr(text, "terms_of", counted)
    rows = [row | {"note": f"{row['note']} {i}"} for i, row in enumerate(mixed_rows(200))]
    report = train("logistic", table_of(rows), target="label", features=FEATURES).report
    assert report.cross_validation.folds == 5
    # One row is also timed as a request.
    assert Counter(prepared.values())[1] == len(prepared) - 1 == len(rows) - 1


@pytest.fixture(scope="module")
def dask_client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(host="127.0.0.1", **options) as client:
        yield client


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize(
    "fields",
    [
        {"target": "size", "params": {"target_transform": "log", "monotone": {"x": 1}}},
        {"target": "label", "params": {"class_weight": "balanced"}},
    ],
)
def test_dask_and_local_training_give_the_same_version(dask_client, fields):
    # With fewer values than bins, the workers' quantile sketches are exact.
    rounded = (
        {"x": round(x["x"], 1), "noise": x["noise"] and round(x["noise"], 1)}
        | {"size": 1.3 ** x["amount"], "w": 1 + 2 * x["member"]}
        for x in mixed_rows(1_500)
    )
    table = table_of([row | coarse for row, coarse in zip(mixed_rows(1_500), rounded, strict=True)])
    pieces = [partial(Table, part, table.profile) for part in table.frame.iter_slices(400)]
    # Workers would draw other rows, and take no target means.
    params = fields["params"] | {"subsample": 1, "target_means_from": None, "learning_rate": 0.4}
    fields = fields | {
        "features": ["x", "noise", "color", "member", "note"],
        "weight": "w",
        "params": params,
    }
    cluster, spec = DaskExecutor(dask_client, pieces), spec_of("xgboost", table, **fields)
    # The table is small, so its sample has every row.
    table = cluster.sample(spec.request, spec.task, table.profile)
    here, there = (
        train("xgboost", table, HashHoldout, x, **fields) for x in (driver.local, cluster)
    )
    assert 10 < here.report.params["n_estimators"] < 1_000
    assert there.report.params == here.report.params
    assert there.report.rows == here.report.rows | {"sampled": len(table)}
    assert there.report.metrics.test == pytest.approx(here.report.metrics.test, rel=1e-4)
    predictors = [load_predictor(x.artifact.state) for x in (here, there)]
    outputs = [x.outputs(x.inputs.read_columns(table.frame)) for x in predictors]
    np.testing.assert_allclose(*outputs, atol=1e-4)
    np.testing.assert_array_equal(*(x.artifact.archive["fingerprints"] for x in (here, there)))


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_cluster_tells_close_values_apart(dask_client):
    table = columns(x=[-1, 2e9 + 1, 2e9 + 2, 9e9 + 1, 9e9 + 2] * 5, y=list("abcde") * 5)
    fields = {"target": "y", "params": {"n_estimators": 3}}
    pieces = [partial(Table, part, table.profile) for part in table.frame.iter_slices(13)]
    cluster, spec = DaskExecutor(dask_client, pieces), spec_of("xgboost", table, **fields)
    sample = cluster.sample(spec.request, spec.task, table.profile)
    trained = train("xgboost", sample, HashHoldout, cluster, **fields)
    assert outputs(trained, table).argmax(axis=1).tolist() == [0, 1, 2, 3, 4] * 5


@pytest.mark.parametrize(
    ("family", "setting"),
    [("linear", "l2"), ("tree", "min_samples_split"), ("xgboost", "n_estimators")],
)
def test_folds_make_a_small_tables_settings_steadier(family, setting):
    x = np.random.default_rng(0).normal(size=(9, 150))
    table = columns(**{f"x{i}": column for i, column in enumerate(x[1:])}, y=x[0] + x[1] + x[2])

    def spread(**split):
        # The best number of rounds also moves with the depth, and with the rows that are drawn.
        plain = {"max_depth": 3, "learning_rate": 0.1, "subsample": 1, "colsample_bynode": 1}
        fields = {"target": "y", "params": plain if family == "xgboost" else {}}
        each = (train(family, table, seed=seed, split=split, **fields) for seed in range(10))
        return np.std([np.log(0.01 + trained.report.params[setting]) for trained in each])

    assert spread() < 0.75 * spread(folds=0)


@pytest.mark.parametrize(("positives", "folds"), [(60, 5), (900, 0)])
def test_a_rare_class_gets_folds_in_a_larger_table_too(positives, folds):
    table = columns(x=np.random.default_rng(0).random(3_000), y=np.arange(3_000) < positives)
    found = train("forest", table, target="y").report.cross_validation
    assert (found.folds if found else 0) == folds
