"""What a log's numbers are taken for, and how its events net off with feedback."""

import time

import numpy as np
import pytest

from models.errors import InputError
from models.tables.times import DAY
from models.tasks.recommend.data import read_data
from tests.support.lists import Lists, ids, spec_of

NOON = 19_700 * DAY + DAY // 2
STARS = [1, 2, 3, 4, 4, 4, 5, 5]


def read(rows, **fields):
    spec = spec_of(rows, **fields)
    return read_data(spec.request, spec.tables, spec.updates)


def drawn(values, count, again=0.0):
    """Distinct pairs, a share of which come `again` with another draw."""
    random = np.random.default_rng(0)
    pairs = [*range(count), *range(int(count * again))]
    return [(x, random.choice(values).item()) for x in pairs]


def funnel(view, cart, purchase, count):
    steps = [(view,), (view, cart), (view,), (view, cart, purchase), (view, purchase, view)]
    return [(x, weight) for x in range(count) for weight in steps[x % 5]]


def returned(values, count):
    bought = drawn(values, count)
    return bought + [(x, -value) for x, value in bought[::10]]


@pytest.mark.parametrize("count", [40, 1_000])
@pytest.mark.parametrize(
    ("name", "make", "expected"),
    [
        ("rating", lambda n: funnel(1, 3, 5, n), "weights"),
        ("value", lambda n: funnel(1, 2, 3, n), "weights"),
        ("score", lambda n: funnel(1, 10, 50, n), "weights"),
        ("weight", lambda n: drawn([1, 1, 3, 5], n), "weights"),
        ("Quantity", lambda n: returned([1, 1, 2, 6, 12, 480], n), "quantities"),
        ("amount", lambda n: returned([1, 1, 2, 6, 12, 480], n), "quantities"),
        ("qty", lambda n: returned([1, 1, 2, 3], n), "quantities"),
        ("n", lambda n: returned([1, 1, 2, 3], n), "quantities"),
        ("plays", lambda n: drawn([1, 1, 2, 3], n, 0.3), "counts"),
        ("weight", lambda n: drawn([*range(1, 20), 900], n), "counts"),
        ("rating", lambda n: drawn(STARS, n, 0.2), "ratings"),
        ("rating", lambda n: drawn([20 * x for x in STARS], n, 0.2), "ratings"),
        ("rating", lambda n: drawn([1, 1, 1, 2, 3, 4, 5, 5, 5], n, 0.1), "ratings"),
        ("reviews.rating", lambda n: drawn(STARS, n), "ratings"),
        ("event_rating", lambda n: drawn(STARS, n), "ratings"),
        ("thumb", lambda n: drawn([-1, 1, 1], n, 0.2), "ratings"),
        ("rating", lambda n: drawn(np.linspace(-10, 10, 81), n, 0.02), "ratings"),
    ],
)
def test_what_numbers_are_taken_for(name, make, expected, count):
    rows = [{"user": x // 7, "item": x % 31, name: value} for x, value in make(count)]
    found = read(rows, rating=name)
    assert found.scale.values == expected
    assert any("weights of events" in x for x in found.warnings) == (expected == "weights")


def test_ratings_among_other_events_stay_ratings():
    steps = [{"event": "view", "stars": None}, {"event": "purchase", "stars": None}]
    rated = [(x, {"event": "review", "stars": y}) for x, y in drawn([1, 1, 1, 3, 5], 100, 0.2)]
    events = [(x, step) for x in range(150) for step in steps[: 1 + x % 2]] + rated
    shop = Lists().train([{"user": x // 7, "item": x % 31} | y for x, y in events], rating="stars")
    assert shop.report["feedback"]["kind"] == "ratings"
    assert shop.report["metrics"]["train"]["rmse"] < 2


def log(*steps, **fields):
    """User `a` does each step with `x`, an hour apart. Others give the log some items."""
    rows = [{"user": "b", "item": x, "time": NOON - 9 * DAY} | fields for x in "xyz"]
    mine = {"user": "a", "item": "x"}
    return rows + [mine | {"time": NOON + 3600 * i} | fields | x for i, x in enumerate(steps)]


@pytest.fixture(params=["time", None])
def timed(request):
    return {"time": request.param}


@pytest.mark.parametrize("named", [{}, {"rating": "Quantity"}, {"quantity": "Quantity"}])
@pytest.mark.parametrize(("last", "left"), [(-2, {"x": 3}), (-5, {}), (-9, {})])
def test_returns_net_off(timed, named, last, left):
    shop = Lists().train(log({}, {"Quantity": 4}, {"Quantity": last}, Quantity=1), **named, **timed)
    assert shop.amounts("a") == left
    assert ids(shop.personal("a", seen="only")) == [*left]
    shop.tell("b", "y", quantity=-1)
    assert ids(shop.personal("b")) == ["y"]


def test_a_purchase_without_a_quantity_is_one_unit():
    assert Lists().train(log({"qty": None}, qty=2)).amounts("a") == {"x": 1}


@pytest.mark.parametrize(
    ("column", "view", "purchase", "named"),
    [
        ("event_type", "view", "transaction", {}),
        ("action", "Product Viewed", "Order Completed", {"event": "action"}),
        ("action", "pv", "deal", {"event": "action", "events": {"pv": 1, "deal": 4}}),
        ("weight", 1, 5, {"rating": "weight"}),
    ],
)
def test_a_purchase_hides_an_item_and_a_view_does_not(timed, column, view, purchase, named):
    steps = {column: purchase}, {}, {"item": "y"}
    shop = Lists().train(log(*steps, **{column: view}), **named, **timed)
    assert (sorted(ids(shop.personal("a"))), shop.amounts("a")["x"]) == (["y", "z"], 1)
    shop.tell("a", "z", type="view")
    shop.tell("a", "y", type="purchase")
    assert ids(shop.personal("a")) == ["z"]
    assert sorted(ids(shop.personal("a", seen="only"))) == ["x", "y"]


EVENINGS = NOON + 8 * 3600, NOON + 8 * 3600 + DAY
MIDNIGHT = NOON - DAY // 2


@pytest.mark.parametrize("says_when", [False, True])
@pytest.mark.parametrize(
    "exported",
    [
        [{"time": x} for x in EVENINGS],
        [{"time": x + 5 * 3600} for x in EVENINGS],
        [{"time": MIDNIGHT}, {"time": MIDNIGHT + DAY}],
        [{"time": MIDNIGHT + DAY, "quantity": 2}],
        [{"time": EVENINGS[0]}],
    ],
    ids=["exact", "zone", "days", "summed", "part"],
)
def test_an_event_sent_live_and_in_the_export_counts_once(timed, exported, says_when):
    shop = Lists()
    for moment in EVENINGS:
        shop.tell("a", "x", received=moment + 2, time=moment if says_when else None)
    shop.train(log(*exported, quantity=1), **timed)
    assert shop.amounts("a") == {"x": 2}
    assert shop.report["rows"]["learned_from"] == 3 + max(
        len(exported), 2 - ("quantity" in exported[0])
    )
    shop.tell("a", "x")
    assert shop.amounts("a") == {"x": 3}


@pytest.mark.parametrize("exported", [NOON, MIDNIGHT])
def test_an_uploaded_event_that_is_sent_later_counts_once(exported):
    shop = Lists().train(rows := log({"time": exported}), time="time")
    uploaded_at = time.time()
    shop.tell("a", "x", time=NOON)
    assert shop.amounts("a") == {"x": 1}
    shop.tell("a", "x", time=NOON + 60)
    assert shop.amounts("a") == {"x": 2}
    assert shop.train(rows, uploaded_at, time="time").amounts("a") == {"x": 2}


def test_a_rating_in_an_upload_replaces_earlier_feedback():
    shop = Lists()
    shop.tell("a", "x", 1, received=NOON - DAY)
    assert shop.train(log({"stars": 5}, stars=2), rating="stars", time="time").amounts("a") == {
        "x": 5
    }


@pytest.mark.parametrize("ahead", [-9 * DAY, 5 * 3600], ids=["past", "local time"])
def test_an_uploaded_pair_is_taken_back(timed, ahead):
    now, timed = time.time(), timed | {"rating": None}
    shop = Lists().train(rows := log({"time": int(now + ahead)}, {"item": "y"}), now, **timed)
    shop.tell("a", "x", kind="retract")
    assert shop.amounts("a") == {"y": 1}
    assert shop.train(rows, now, **timed).amounts("a") == {"y": 1}
    assert shop.report["rows"]["learned_from"] == 4
    shop.tell("a", "x")
    assert shop.amounts("a") == {"x": 1, "y": 1}


def test_a_purchase_after_a_retraction_counts():
    shop = Lists()
    shop.tell("a", "x", kind="retract", received=NOON + 60)
    assert shop.train(log({}, {}), time="time").amounts("a") == {"x": 1}


@pytest.mark.parametrize("fields", [{"quantity": -1}, {"quantity": 0}, {"event": "impression"}])
def test_a_log_without_interest_is_refused(fields):
    with pytest.raises(InputError, match="No event shows interest"):
        read(log({}, **fields), event="event" if "event" in fields else None)
