"""A promotion guards the set of classes, and a guessed task can be corrected."""

import pytest

from tests.support.harness import fresh, ok, refused


def labelled(classes):
    return {
        "rows": [{"x": i % len(classes), "y": classes[i % len(classes)]} for i in range(60)],
        "target": "y",
    }


@pytest.mark.parametrize(
    ("classes", "reason"),
    [
        ("xyzw", "new classes 'w', 'x'"),
        ("abcd", "new classes 'd'"),
        ("ab", "lacks the classes 'c'"),
    ],
)
def test_other_classes_need_force(client, classes, reason):
    client.train("tree", model := fresh(), **labelled("abc"))
    result = ok(client.submit("tree", model, 60, **labelled(classes), promote=True))["result"]
    assert not result["live"]
    path = f"/v1/models/{model}/aliases/live"
    refused(client.put(path, json={"version": 2}), 409, "breaking_change", reason)
    ok(client.put(path, json={"version": 2, "force": True}))


def test_counts_that_were_taken_for_classes_can_be_regressed(api):
    model, counts = fresh(), labelled(range(10))
    first = api.train("tree", model, **counts)
    assert first["task"] == "classification"
    assert any('"task": "regression"' in text for text in first["warnings"])
    result = ok(api.submit("tree", model, 60, **counts, task="regression", promote=True))["result"]
    assert "it gives numbers, not classes" in result["not_promoted"]
    api.train("linear", model, **counts, promote=True, force=True)
    assert api.predict(model, [{"x": 2.5}])["predictions"] == pytest.approx([2.5])
    # From then on the model regresses unasked, and its first version stays what it is.
    assert (
        api.train("tree", model, **counts)["task"]
        == ok(api.get(f"/v1/models/{model}"))["task"]
        == "regression"
    )
    assert api.evaluate(model, rows=counts["rows"], version=1)["metrics"]["accuracy"] == 1
    ok(api.post(f"/v1/models/{model}/aliases/live/rollback", json={"force": True}))
    assert ok(api.get(f"/v1/models/{model}"))["task"] == "classification"
    refused(api.submit("linear", model, rows=counts["rows"], target="x"), 409, "task_mismatch")


def test_a_task_that_was_named_is_no_guess(client):
    assert (
        client.train("tree", fresh(), **labelled(range(10)), task="classification")["warnings"]
        == []
    )
