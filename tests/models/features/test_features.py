"""Rows mean the same in training and in serving, across families."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from tests.support.driver import InProcess
from tests.support.harness import fresh, ok, refused, to_csv
from tests.support.planted import CLASSIFIERS, FEATURES, REGRESSORS, line_rows, mixed_rows

each_regressor = pytest.mark.parametrize("family", REGRESSORS)
each_classifier = pytest.mark.parametrize("family", CLASSIFIERS)


@pytest.fixture
def service(request, family):
    """The service treats all families alike, so only the linear ones go through it."""
    return request.getfixturevalue("client") if family in ("linear", "logistic") else InProcess()


#: On rows without noise a network would try four penalties, each for as long as it may.
BRIEF = {"neural": {"l2": 0, "epochs": 150}}
_MEMBERS = [{"family": "xgboost"}, {"family": "embedding", "params": {"epochs": 150, "dropout": 0}}]
BRIEF["auto"] = {"members": _MEMBERS}


def regress(client, family, content, **request):
    dataset = client.upload(content)["id"]
    request.setdefault("params", BRIEF.get(family, {}))
    return client.train(family, fresh(), dataset=dataset, target="y", task="regression", **request)


def classify(client, family, **request):
    return client.train(family, fresh(), target="y", params=BRIEF.get(family, {}), **request)


def predictions(client, version, rows):
    return client.predict(version["model"], rows)["predictions"]


@each_regressor
def test_features_are_matched_by_name(client, family):
    rows = [{"b": b, "a": a, "y": 10 * a + b} for a in range(4) for b in range(4)] * 20
    version = regress(client, family, rows)
    answers = predictions(client, version, [{"a": 1, "b": 2}, {"b": 2, "a": 1, "extra": [1]}])
    answers += predictions(client, version, [{" A ": 1, "B": 2}])
    for body in (b"a,b\n1,2\n", b"b,a\n2,1\n"):
        path = f"/v1/models/{version['model']}/predict"
        answers += ok(client.post(path, content=body, headers={"Content-Type": "text/csv"}))[
            "predictions"
        ]
    assert len(set(answers)) == 1
    assert answers[0] == approx(12, abs=0.5)


@each_regressor
def test_categories_keep_their_meaning_beside_unseen_ones(service, family):
    values = {"red": 1, "green": 5, "blue": 9}
    version = regress(service, family, [{"color": c, "y": y} for c, y in values.items()] * 40)
    together = predictions(service, version, [{"color": color} for color in values])
    assert together == approx([1, 5, 9], abs=0.2)
    answer = service.predict(version["model"], [{"color": " RED"}, {"color": "purple"}])
    assert answer["predictions"][0] == together[0]
    assert math.isfinite(answer["predictions"][1])
    (warning,) = answer["warnings"]
    assert "'color'" in warning
    assert "'purple'" in warning


@each_regressor
def test_a_number_is_a_number_however_it_is_sent(service, family):
    version = regress(service, family, [{"age": age, "y": age * 2} for age in range(20, 80)])
    whole, missing, *others = predictions(
        service, version, [{"age": x} for x in (30, None, 30.0, "30")]
    )
    assert others == [whole, whole]
    assert math.isfinite(missing)


@each_regressor
def test_spellings_that_training_tells_apart_stay_apart(service, family):
    rows = [{"zip": code, "y": y} for code, y in (("00501", 1), ("501", 9), ("a", 3), ("A", 6))]
    version = regress(service, family, rows * 40)
    asked = [{"zip": code} for code in ("00501", "501", 501, "a", "A")]
    assert predictions(service, version, asked) == approx([1, 9, 9, 3, 6], abs=0.2)


@each_regressor
def test_odd_column_names(service, family):
    names = ["size[m2]", "age<30", 'say "hi"\\', "名前"]
    rows = [dict.fromkeys(names, i % 7) | {"y": i % 7} for i in range(70)]
    version = regress(service, family, rows)
    assert [spec["name"] for spec in version["inputs"]] == names
    assert predictions(service, version, [rows[3]]) == [approx(3, abs=0.3)]


def test_a_feature_that_never_varied_moves_no_product(client):
    rows = [row | {"tenth": 0.1} for row in line_rows()]
    version = client.train("linear", fresh(), rows=rows, target="y", params={"degree": 2})
    asked = [{"x": 5, "tenth": tenth} for tenth in (0.1, 9)]
    assert len(set(predictions(client, version, asked))) == 1


@each_regressor
def test_a_feature_that_never_varied_moves_nothing(service, family):
    version = regress(service, family, [row | {"flag": 0, "tenth": 0.1} for row in line_rows()])
    asked = [{"x": 5, "flag": flag, "tenth": flag} for flag in (0, 1, 1e30)]
    assert len(set(predictions(service, version, asked))) == 1


def test_precision_is_double(client):
    version = regress(client, "linear", line_rows())
    assert predictions(client, version, [{"x": 1000001}]) == [approx(3000003.25, abs=0.01)]


@each_regressor
@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e-9)])
def test_a_targets_size_does_not_matter(service, family, offset, unit):
    rows = [{"x": x % 20, "y": offset + unit * (x % 20)} for x in range(400)]
    assert regress(service, family, rows)["metrics"]["test"]["r2"] > 0.98


LABELS = [
    ["None", "Mild", "Severe"],
    [-1, 1],
    [1, 2, 5],
    ["007", "7"],
    [True, False],
    ["No", "Yes"],
]


# Families see only codes, so one gets every set, and the others one of three classes and of two.
@pytest.mark.parametrize(
    ("family", "labels"),
    [(x, y) for x in CLASSIFIERS for y in (LABELS if x == "logistic" else LABELS[:2])],
)
def test_labels_come_back_as_they_were(service, family, labels):
    rows = [{"x": i + step / 100, "y": y} for i, y in enumerate(labels) for step in range(30)]
    version = classify(service, family, dataset=service.upload(rows)["id"])
    assert version["rows"]["learned_from"] == len(rows)
    answers = predictions(service, version, [{"x": i + 0.15} for i in range(len(labels))])
    assert [(type(x), x) for x in answers] == [(type(x), x) for x in labels]


@each_classifier
def test_a_class_with_one_row_and_rows_without_a_target(service, family):
    rows = [{"x": x, "y": "a" if x < 30 else "b"} for x in range(60)]
    rows += [{"x": 99, "y": "lonely"}, {"x": 5, "y": None}]
    version = classify(service, family, rows=rows)
    assert version["classes"] == ["a", "b", "lonely"]
    assert version["rows"]["without_target"] == 1
    assert any("'lonely'" in warning for warning in version["warnings"])


@each_classifier
def test_a_class_that_only_the_latest_rows_have(service, family):
    rows = [{"t": t, "x": t % 2, "y": "new" if t > 90 else "ab"[t % 2]} for t in range(100)]
    version = classify(service, family, rows=rows, split={"time": "t"}, refit=False)
    assert version["evaluation"]["confusion_matrix"]["counts"] == [[6, 0, 0], [0, 5, 0], [4, 5, 0]]


def test_undefined_metrics_are_null(client):
    version = regress(client, "linear", line_rows())
    constant = client.evaluate(version["model"], rows=[{"x": 1, "y": 2}, {"x": 2, "y": 2}])
    assert constant["metrics"]["r2"] is None
    rows = [{"x": x, "y": "yes" if x > 5 else "no"} for x in range(12)]
    client.train("logistic", model := fresh(), rows=rows, target="y")
    metrics = client.evaluate(model, rows=rows[:3])["metrics"]
    assert [metrics[name] for name in ("accuracy", "auc", "precision", "recall")] == [
        1,
        None,
        None,
        None,
    ]
    partly_new = [rows[0], {"x": 0, "y": "maybe"}]
    assert client.evaluate(model, rows=partly_new)["metrics"]["accuracy"] == 0.5


def test_ids_are_left_out_and_a_repeated_one_groups_the_split(client):
    random = np.random.default_rng(0)
    traits = random.normal(size=(100, 2)).tolist()
    rows = [
        {
            "code": f"c{i}",
            "patient_id": i // 5,
            "x": traits[i // 5][0],
            "y": traits[i // 5][1] + i / 1e6,
        }
        for i in range(500)
    ]
    version = regress(client, "xgboost", rows)
    assert version["left_out"] == dict.fromkeys(["code", "patient_id"], "it looks like an id")
    # x tells nothing but who the patient is, so only a leak across the split could score.
    assert version["metrics"]["test"]["r2"] < 0.2


def test_features_are_fitted_on_training_rows_alone(client):
    rows = [
        {"t": t, "x": t, "kind": "late" if t >= 60 else "ab"[t % 2], "y": float(t)}
        for t in range(100)
    ]
    version = regress(
        client, "linear", rows, split={"time": "t"}, features=["x", "kind"], refit=False
    )
    assert version["inputs"][1]["categories"] == ["a", "b"]
    assert predictions(client, version, [{"x": None, "kind": "a"}]) == [approx(29.5)]
    assert "training rows alone" in version["metrics_describe"]


def test_many_categories_are_bounded(client):
    rows = [{"city": f"c{i % 300}", "y": i % 300} for i in range(900)] + [
        {"city": "big", "y": 0}
    ] * 50
    version = regress(client, "linear", rows, params={"max_categories": 10})
    assert len(version["inputs"][0]["categories"]) == 10
    assert "big" in version["inputs"][0]["categories"]


def test_dates_give_their_weekday(client):
    days = np.arange("2023-01-02", "2024-01-01", dtype="datetime64[D]")
    rows = [{"day": str(day), "y": 10.5 * (i % 7 >= 5)} for i, day in enumerate(days)]
    asked = [{"day": day} for day in ("2024-03-02", "4 March 2024", "2024-03-03T10:00:00Z")]
    assert predictions(client, regress(client, "linear", rows), asked) == approx(
        [10.5, 0, 10.5], abs=0.1
    )


def test_declared_transforms(client):
    pairs = np.random.default_rng(0).uniform(1, 9, (80, 2)).tolist()
    rows = [
        {"a": a, "b": b, "y": math.log(a) + 2 * a / b + 3 * a * b + 4 * b**0.5} for a, b in pairs
    ]
    transforms = [
        {"op": "log", "columns": ["a"]},
        {"op": "ratio", "columns": ["a", "b"]},
        {"op": "product", "columns": ["a", "b"]},
        {"op": "power", "columns": ["b"], "exponent": 0.5},
        {"op": "log1p", "columns": ["b"]},
    ]
    version = regress(client, "linear", rows, features=[], params={"transforms": transforms})
    expected = {"log(a)": 1, "a/b": 2, "a*b": 3, "b^0.5": 4, "log1p(b)": 0}
    assert version["details"]["coefficients"] == approx(expected, abs=1e-4)
    assert (
        "'log(a)' is undefined"
        in client.predict(version["model"], [{"a": -1, "b": 1}])["warnings"][0]
    )
    code = {"transforms": [{"op": "__import__('os')", "columns": ["a"]}]}
    refused(
        client.submit("linear", fresh(), rows=rows, target="y", params=code), 422, "invalid_request"
    )


def test_an_evaluation_knows_the_training_rows_in_any_format(client):
    seen, new = mixed_rows(100), mixed_rows(30, seed=5)
    version = client.train("linear", fresh(), rows=seen, target="amount", features=FEATURES)
    both = client.upload([dict(reversed(row.items())) for row in seen[:40] + new])
    result = client.evaluate(version["model"], dataset=both["id"])
    assert (result["rows"], result["rows_seen_in_training"]) == (70, 40)
    assert result["unseen_metrics"] == approx(
        client.evaluate(version["model"], rows=new)["metrics"]
    )


@pytest.mark.parametrize(
    ("change", "code", "mention"),
    [
        ({"target": "amont"}, "unknown_column", "Did you mean 'amount'"),
        ({"features": ["nope"]}, "unknown_column", "nope"),
        ({"features": ["amount"]}, "target_as_feature", "amount"),
        ({"target": "color"}, "invalid_target", "classifier"),
        ({"split": {"time": "color"}}, "invalid_split", "color"),
        ({"split": {"validation": 0.5, "test": 0.5}}, "invalid_request", "split"),
        ({"params": {"l2": -1}}, "invalid_request", "params.l2"),
        (
            {"params": {"degree": 20, "transforms": [{"op": "log", "columns": ["x"]}] * 9}},
            "model_too_large",
            "limit",
        ),
    ],
)
def test_what_is_known_to_be_wrong_is_refused_at_once(client, change, code, mention):
    model = fresh()
    request = {"rows": mixed_rows(40), "target": "amount"} | change
    refused(client.submit("linear", model, **request), 422, code, mention)
    assert ok(client.get("/v1/jobs", params={"model": model}))["items"] == []
    assert ok(client.get("/v1/datasets", params={"name": f"{model}-train"}))["items"] == []


@pytest.mark.parametrize(
    ("rule", "metric", "least"),
    [
        ({"min_recall": 0.99}, "recall", 0.99),
        ({"min_precision": 0.99}, "precision", 0.99),
        ("best_f1", "f1", 0.85),
    ],
)
def test_a_threshold_rule_holds_on_validation(client, rule, metric, least):
    version = client.train(
        "logistic",
        fresh(),
        rows=mixed_rows(),
        target="label",
        features=["x", "color"],
        threshold=rule,
    )
    assert version["threshold"] != 0.5
    assert version["metrics"]["validation"][metric] >= least


@pytest.mark.parametrize("with_category", [False, True])
def test_a_number_can_stand_for_a_missing_value(client, with_category):
    def table(gap):
        rows = [{"x": gap if i % 9 == 0 else i, "y": gap if i == 5 else 2 * i} for i in range(90)]
        return (
            [row | {"kind": "ab"[i % 2]} for i, row in enumerate(rows)] if with_category else rows
        )

    marked, blank = client.upload(table(-999), missing="-999"), client.upload(table(None))
    assert (marked["columns"][0]["missing"], marked["columns"][0]["min"]) == (10, 1)
    assert client.rows_of(marked) == client.rows_of(blank)
    version, twin = (
        client.train("linear", fresh(), dataset=x["id"], target="y") for x in (marked, blank)
    )
    assert version["metrics"] == twin["metrics"]
    expected = predictions(client, twin, [{"x": None, "kind": "a"}])
    for row in ({"x": -999, "kind": "a"}, {"x": "-999.0", "kind": "a"}, {"X": -999.0, "kind": "a"}):
        assert predictions(client, version, [row]) == expected
        answer = client.post(
            f"/v1/models/{version['model']}/predict",
            content=to_csv([row]),
            headers={"Content-Type": "text/csv"},
        )
        assert ok(answer)["predictions"] == expected


def test_a_very_wide_table_trains_and_names_its_reason(client):
    x = np.random.default_rng(0).normal(size=(60, 2_100)).round(2)
    rows = [{f"c{i}": value for i, value in enumerate(row)} for row in x.tolist()]
    client.train("anomaly", model := fresh(), rows=rows, split={"folds": 0})
    assert client.predict(model, [rows[0] | {"c2071": 1e3}])["reasons"] == [["c2071"]]


def test_a_date_or_a_label_can_stand_for_a_missing_value(client):
    rows = [
        {"day": "9999-12-31" if i < 3 else f"2024-01-{i:02}", "y": i % 3 - 1} for i in range(28)
    ]
    dataset = client.upload(rows, missing=["9999-12-31", "-1"])
    assert (dataset["columns"][0]["missing"], dataset["columns"][0]["max"]) == (3, "2024-01-27")
    assert client.train("tree", fresh(), dataset=dataset["id"], target="y")["classes"] == [0, 1]
