"""Drift of served inputs and predictions."""

from tests.support.harness import fresh, ok
from tests.support.planted import FEATURES, mixed_rows

AMOUNT = {"target": "amount", "features": FEATURES}


def test_rows_in_a_pattern_are_no_drift(api):
    rows = [{"g": "ab"[i % 2], "y": i % 2 + i / 999} for i in range(500)]
    api.train("linear", model := fresh(), rows=rows, target="y")
    for _ in range(20):
        api.predict(model, rows)
    assert ok(api.get(f"/v1/models/{model}/drift"))["features"][0]["level"] == "none"


def test_drift(api):
    api.train("linear", model := fresh(), rows=mixed_rows(2_000), **AMOUNT)
    path = f"/v1/models/{model}/drift"
    assert ok(api.get(path))["rows"] == 0
    served = [
        row
        | {"x": row["x"] + 2, "color": "pink" if i % 3 else row["color"]}
        | {"joined": row["joined"].replace("2024", "2025")}
        for i, row in enumerate(mixed_rows(700, seed=1))
    ]
    api.predict(model, served[:600])
    ok(api.get(path))
    for row in served[600:]:
        api.predict(model, [row])
    drift = ok(api.get(path))
    levels = {feature["column"]: feature["level"] for feature in drift["features"]}
    assert drift["rows"] == 700
    assert (drift["predictions"]["column"], drift["predictions"]["level"]) == (
        "prediction",
        "large",
    )
    assert drift["predictions"].keys() == drift["features"][0].keys()
    assert levels == {
        "x": "large",
        "color": "large",
        "noise": "none",
        "member": "none",
        "joined": "none",
    }
