"""Uploads of every shape leave each row in the history once."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.retraining.columns import Roles
from tests.support.exports import Uploads

SHAPES = ["plain", "keyed", "dated", "dated with repeats", "repeats", "coarse", "numbered"]


def table(shape, seed, count=1_200):
    random = np.random.default_rng(seed)
    x, kind = random.normal(50, 9, count).round(4), random.choice(list("abc"), count)
    frame = pl.DataFrame({"x": x, "kind": kind, "y": (x + random.normal(0, 3, count)).round(2)})
    if shape == "coarse":
        frame = frame.with_columns(pl.col("x", "y").truediv(20).round())
    if shape == "keyed":
        frame = frame.with_columns(order_id=random.permutation(count) + 5_000)
    if "dated" in shape:
        frame = frame.with_columns(at=pl.Series(19_000 + np.arange(count) // 10).cast(pl.Date))
    if "repeats" in shape:
        frame = frame[np.arange(count) - (np.arange(count) % 5 == 1)]
    return frame, Roles(("x", "kind"), ("y",), "at" if "dated" in shape else None)


def assert_same_rows(uploads, expected):
    found = uploads.frame.select(expected.columns).cast(expected.schema)
    assert found.sort(pl.all()).equals(expected.sort(pl.all())), (len(found), len(expected))


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=4)
@given(st.integers(0, 999), st.lists(st.sampled_from([0, 200, None]), min_size=3, max_size=3))
def test_each_row_counts_once(shape, seed, overlaps):
    """An upload has the new rows and 0, 200 or all of the old."""
    frame, roles = table(shape, seed)
    export = (lambda x: x.with_row_index("row")) if shape == "numbered" else (lambda x: x)
    uploads = Uploads(export(frame[:600]), roles)
    for end, overlap in zip((800, 1_000, 1_200), overlaps, strict=True):
        upload = uploads.add(export(frame[0 if overlap is None else end - 200 - overlap : end]))
        assert (upload.detail, upload.added, upload.replaced) == (None, 200, 0)
    assert_same_rows(uploads, frame)


@pytest.mark.parametrize("start", [0, 300])
@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("shape", SHAPES[:-1])
def test_a_corrected_row_replaces_the_old_one(shape, column, start):
    frame, roles = table(shape, 0, 800)
    uploads, fixed = Uploads(frame[:600], roles), frame[column].clone()
    frame = frame.with_columns(fixed.scatter([333, 402, 598], fixed[[333, 402, 598]] + 1))
    upload = uploads.add(frame[start:])
    assert (upload.detail, upload.added, upload.replaced) == (None, 200, 3)
    assert_same_rows(uploads, frame)


@pytest.mark.parametrize("shape", SHAPES[:4])
def test_labels_arrive_late_and_in_any_order(shape):
    frame, roles = table(shape, 1, 800)
    waiting = frame.with_columns(pl.when(pl.int_range(800) < 500).then("y"))
    uploads = Uploads(waiting[:600], roles)
    upload = uploads.add(frame[500:].sample(fraction=1, shuffle=True, seed=0))
    assert (upload.detail, upload.added, upload.replaced) == (None, 200, 100)
    assert_same_rows(uploads, frame)


def test_an_export_of_a_period_may_delete_rows_and_a_window_deletes_none():
    frame, roles = table("dated", 2, 800)
    uploads = Uploads(frame[:600], roles)
    frame = frame.filter(~pl.int_range(800).is_in([400, 455]))
    assert uploads.add(frame[300:]).removed == 2
    assert_same_rows(uploads, frame)


def test_columns_may_be_reordered_respelled_and_added():
    frame, roles = table("dated", 3, 800)
    uploads = Uploads(frame[:600], roles)
    respelled = frame[400:].select(
        pl.col("y").cast(pl.String).str.replace(".", ",", literal=True).alias("Y"),
        pl.col("at").dt.strftime("%d.%m.%Y").alias("A_t"),
        "kind",
        "x",
        note=pl.lit("new"),
    )
    assert uploads.add(respelled).added == 200
    merged = uploads.intake.history.table
    assert merged.numeric("y") == pytest.approx(frame["y"].to_numpy())
    assert (np.diff(merged.numeric("at")) >= 0).all()
    assert merged.frame["note"].count() == 200


def test_a_panel_keeps_each_period_of_an_id():
    first = table("keyed", 4, 300)[0].with_columns(at=pl.date(2024, 1, 1))
    uploads = Uploads(first, Roles(("x", "kind"), ("y",), "at"))
    assert uploads.add(first.with_columns(at=pl.date(2024, 2, 1))).added == 300


@pytest.mark.parametrize(("shape", "days", "rows"), [("dated", 30, 300), ("plain", 2, 600)])
def test_a_window_goes_by_time_or_else_by_arrival(shape, days, rows):
    frame, roles = table(shape, 5)
    uploads = Uploads(frame[:300], roles)
    for end in (600, 900, 1_200):
        uploads.add(frame[:end])
    assert uploads.intake.history.window(days, roles.time).table.frame.equals(frame[-rows:])
