"""A shop's events repeat their user and item, and each stays a row of the history."""

import numpy as np
import polars as pl
import pytest

from models.retraining.columns import Roles
from tests.support.exports import Uploads

OF_EVENT = ("event", "quantity", "basket")
ROLES = Roles(("user", "item", *OF_EVENT), (), "at", ("user", "item"), False, OF_EVENT, "basket")


def purchases(count=900):
    random, rows = np.random.default_rng(0), np.arange(count)
    ids = {x: [f"{x}{i}" for i in random.integers(400, size=count)] for x in ROLES.ids}
    return pl.DataFrame(ids).with_columns(
        event=pl.Series(random.choice(["view", "purchase"], count)),
        quantity=random.integers(1, 6, count),
        basket=pl.Series([f"b{x}" for x in rows]),
        at=pl.Series(19_000 + rows // 30).cast(pl.Date),
    )


@pytest.mark.parametrize(
    "change",
    [
        pl.col("event").replace({"view": "purchase", "purchase": "view"}),
        -pl.col("quantity"),
        pl.col("at").dt.offset_by("30d"),
    ],
    ids=["type", "return", "time"],
)
def test_another_event_on_a_pair_replaces_nothing(change):
    uploads = Uploads(first := purchases(), ROLES)
    upload = uploads.add(first[600:].with_columns(change))
    assert (upload.detail, upload.added, upload.replaced, upload.removed) == (None, 300, 0, 0)


def test_an_export_that_overlaps_adds_its_new_events_once():
    log = purchases().with_columns(pl.col("quantity") * np.resize([1, 1, 1, -1], 900))
    uploads = Uploads(log[:600], ROLES)
    upload = uploads.add(log[300:])
    assert (upload.detail, upload.added, upload.replaced, upload.removed) == (None, 300, 0, 0)
