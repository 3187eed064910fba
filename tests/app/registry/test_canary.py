"""Canaries."""

from collections import Counter

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import drill
from tests.support.harness import fresh, ok, refused


def metric(api, name, **labels):
    samples = (
        x
        for family in text_string_to_metric_families(api.get("/metrics").text)
        for x in family.samples
    )
    return sum(x.value for x in samples if x.name == name and x.labels.items() >= labels.items())


def test_a_canary(api):
    base = f"/v1/models/{(model := drill.train_slopes(api, fresh(), 2))}"

    def versions(share):
        ok(
            api.put(
                f"{base}/aliases/live",
                json={"version": 1, "canary": {"version": 2, "share": share}},
            )
        )
        asked = (
            api.post(f"{base}/predict", json={"rows": []}, headers={"X-Routing-Key": str(i)})
            for i in range(300)
        )
        return np.array([ok(x)["version"] for x in asked])

    few, again, more = versions(0.2), versions(0.2), versions(0.6)
    assert (few == again).all()
    assert (more >= few).all()
    assert ((few == 2).mean(), (more == 2).mean()) == pytest.approx((0.2, 0.6), abs=0.13)
    assert Counter(api.predict(model, [])["version"] for _ in range(50)).keys() == {1, 2}
    assert metric(api, "fitserve_request_seconds_count", model=model, version="2") > 200
    refused(api.delete(f"{base}/versions/2"), 409, "version_in_use")
    ok(api.post(f"{base}/aliases/live/rollback"))
    assert (
        ok(api.get(base))["canaries"],
        {api.predict(model, [])["version"] for _ in range(20)},
    ) == ({}, {1})
