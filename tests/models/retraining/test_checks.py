"""Broken exports are held back, and seasons, growth and decay are not."""

from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

from models.retraining.columns import Roles
from tests.support.exports import Uploads, corruptions

ROLES = Roles(("size", "age", "mnth"), ("price",))
SPOILERS = corruptions("price", "size", "age")
NAMED = {"target": "'price'", "feature": "'size'", "column": "'size'", "rows": "duplicates"}


def month(number, slope=3.0, count=200):
    random = np.random.default_rng(number)
    size, age = random.normal(80, 15, count).round(2), random.uniform(1, 40, count).round(2)
    season = 1.04**number * (1.3 + np.sin(number / 12 * 2 * np.pi) / 2)
    price = ((slope * size - age + 100) * season + random.normal(0, 15, count)).round(2)
    return pl.DataFrame({"size": size, "age": age, "mnth": number % 12 + 1, "price": price})


def months(end):
    return pl.concat(map(month, range(end)))


@cache
def _started():
    def score(table):
        return (3 * table.numeric("size") - table.numeric("age"))[:, None], table.numeric("price")[
            :, None
        ]

    uploads = Uploads(months(12), ROLES, score)
    assert [uploads.add(month(x)).detail for x in (12, 13)] == [None, None]
    return uploads


def started():
    return deepcopy(_started())


@pytest.mark.parametrize("whole", [False, True], ids=["new rows", "whole export"])
@pytest.mark.parametrize("kind", SPOILERS)
def test_a_broken_upload_stays_out_and_the_next_goes_in(kind, whole):
    uploads = started()
    if whole:
        assert uploads.add(months(14)).detail is None
    broken = uploads.add(SPOILERS[kind](months(15) if whole else month(14)))
    assert broken.state == "held_back"
    assert NAMED.get(kind.split()[0], "") in broken.detail
    assert uploads.add(months(16) if whole else month(15)).detail is None
    assert uploads.frame.equals(months(16) if whole else pl.concat([months(14), month(15)]))


@pytest.mark.parametrize("kind", ["target x100", "target shuffled", "feature blank"])
def test_a_broken_month_stays_out_while_exports_repeat_it(kind):
    uploads, broken = started(), pl.concat([months(14), SPOILERS[kind](month(14))])
    assert uploads.add(broken).state == "held_back"
    assert uploads.add(pl.concat([broken, month(15)])).added == 200
    assert uploads.frame.equals(pl.concat([months(14), month(15)]))


PRICE, EVERY_OTHER = pl.col("price"), pl.int_range(pl.len()) % 2 == 0


def in_half(column, change):
    return pl.when(EVERY_OTHER).then(change).otherwise(column)


@pytest.mark.parametrize(
    "change",
    [PRICE * 3, PRICE * 0.25, PRICE + 900, 2_000 - PRICE]
    + [in_half(PRICE, x) for x in (PRICE * 3, PRICE * 0.1, -PRICE, PRICE.shuffle(0))],
)
def test_a_target_that_the_history_does_not_predict_is_held_back(change):
    """As a first upload, and with no help from a live version."""
    assert "'price'" in Uploads(months(14), ROLES).add(month(14).with_columns(price=change)).detail


@pytest.mark.parametrize("change", [PRICE * 3, 2_000 - PRICE, PRICE * 100])
def test_after_decay_only_a_glaring_fault_is_held_back(change):
    uploads = started()
    uploads.intake.has_decayed = True
    upload = uploads.add(rows := month(14).with_columns(price=change))
    assert upload.state == ("held_back" if rows["price"].mean() > 1e4 else "taken")


def test_a_rare_class_that_nothing_predicts_is_not_flipped():
    label = pl.Series(np.random.default_rng(0).random(800) < 0.05)
    frame, roles = months(4).with_columns(price=label), replace(ROLES, has_classes=True)
    uploads = Uploads(frame[:600], roles)
    assert "one class" in uploads.would_hold(frame[600:].with_columns(price=in_half(PRICE, ~PRICE)))
    assert uploads.add(frame[600:]).detail is None


def test_an_export_does_not_spoil_an_old_month_or_delete_it():
    def export(end, factor=100):
        number = pl.int_range(pl.len())
        price = pl.when(number // 200 == 9).then(PRICE * factor).otherwise(PRICE)
        return months(end).with_columns(price=price, day=(19_000 + number // 7).cast(pl.Date))

    uploads = Uploads(export(14, 1), replace(ROLES, time="day"))
    assert "other units" in uploads.add(export(15)).detail
    assert uploads.add(export(16)).detail is None
    assert uploads.frame.equals(export(16, 1))


def test_a_month_that_went_in_spoiled_can_be_mended():
    uploads = Uploads(pl.concat([months(13), month(13).with_columns(PRICE * 10)]), ROLES)
    assert uploads.add(months(14)).replaced == 200


def test_an_export_without_its_older_half_is_shrunken():
    uploads = Uploads(months(12), ROLES)
    assert "lacks 50%" in uploads.would_hold(months(12)[1_200:])
    assert uploads.would_hold(months(13)[1_200:]) is None
    assert uploads.add(months(13)).detail is None
    assert "lacks" in uploads.would_hold(months(14)[1_400:])


def test_seasons_growth_and_decay_pass():
    uploads = started()
    for number in range(14, 22):
        rows = month(number, slope=3 if number < 19 else 0.3, count=14 * number)
        assert uploads.add(rows).detail is None


@pytest.mark.parametrize(
    ("kind", "rows"), [("target x100", 600), ("feature blank", 3_400), ("target shuffled", 2_800)]
)
def test_a_change_that_lasts_is_taken_if_anything_can_be_learned(kind, rows):
    uploads = started()
    states = [uploads.add(SPOILERS[kind](month(x))).state for x in (14, 15, 16)]
    assert states[:2] == ["held_back"] * 2
    assert len(uploads.frame) == rows


def test_a_few_bad_nights_or_one_file_thrice_confirm_nothing():
    for frames in ([month(x, count=60) for x in (14, 15, 16)], [month(14)] * 3):
        uploads = started()
        assert {uploads.add(SPOILERS["target x100"](x)).state for x in frames} == {"held_back"}


def choices(count):
    """Each of six groups of users keeps to its own items."""
    random = np.random.default_rng(0)
    user = random.integers(0, 300, 6_000)
    item = user % 6 * 40 + random.integers(0, 40, 6_000)
    frame = pl.DataFrame({"user": user, "item": item, "time": np.arange(6_000) + 1_700_000_000})
    return frame.with_columns(user=pl.format("u{}", "user"), item=pl.format("i{}", "item"))[:count]


@pytest.mark.parametrize("start", [0, 5_000])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (pl.col("item"), None),
        (pl.col("item").shuffle(0), "shuffled"),
        (pl.col("user").shuffle(0), "shuffled"),
        (pl.col("item").str.to_uppercase() + "-x", "respelled"),
    ],
    ids=["good", "items shuffled", "users shuffled", "respelled"],
)
def test_a_recommenders_ids(change, cause, start):
    uploads = Uploads(choices(5_000), Roles(("user", "item"), (), "time", ("user", "item")))
    upload = uploads.add(choices(5_500)[start:].with_columns(change))
    assert (upload.cause and upload.cause.split("/")[0]) == cause
    assert "lacks" in uploads.add(choices(2_500)).detail


@pytest.mark.parametrize("prefix", ["u", "newcomer"])
def test_a_few_busy_users_are_no_fault(prefix):
    uploads = Uploads(choices(5_000), Roles(("user", "item"), (), "time", ("user", "item")))
    busy = choices(5_500)[5_000:].with_columns(user=pl.format(prefix + "{}", pl.int_range(500) % 3))
    assert uploads.add(busy).detail is None
