"""What the recommenders learn, and from what."""

from ctypes.util import find_library

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy.sparse import csr_array

from models.families.collaborative.fit_rankers import _ease
from models.families.collaborative.rankers import load_ranker
from models.kernels.lists import BLOCK
from models.run import Run
from models.tasks.recommend.engine import UserProfile
from models.tasks.recommend.scores import Scores, SharedScores
from tests.support.harness import fresh, ok, refused
from tests.support.planted import GENRES, film_rows, rating_rows
from tests.support.shop import Shop, genre


def test_the_five_films(client):
    table = [[5, 5, 0, 0], [5, None, None, 0], [None, 4, 0, None], [0, 0, 5, 4], [0, 0, 5, 0]]
    rows = [
        {"user": user, "item": item, "rating": rating}
        for item, ratings in enumerate(table)
        for user, rating in enumerate(ratings)
        if rating is not None
    ]
    shop = Shop(client).train(rows=rows, items=None)
    assert [shop.rating("fifth", item) for item in range(5)] == approx([2.5, 2.5, 2, 2.25, 1.25])
    assert client.predict(shop.model, rows)["predictions"] == approx(
        [x["rating"] for x in rows], abs=0.2
    )
    assert shop.rating(1, 1) > 3.5 > 1.5 > shop.rating(2, 1)
    assert shop.rating("fifth", "unknown") == approx(np.mean([x["rating"] for x in rows]))


def test_one_vote_does_not_make_a_five_star_item(client):
    rows = [*rating_rows(), {"user": "u1", "item": "rare", "rating": 5}]
    overall = np.mean([row["rating"] for row in rows])
    shop = Shop(client).train(rows=rows, params={"mean_prior": 9})
    assert shop.rating("nobody", "rare") == approx((5 + 9 * overall) / 10)


needs_openmp = pytest.mark.skipif(not find_library("gomp"), reason="needs OpenMP: install libgomp1")


@pytest.mark.parametrize(
    "params",
    [{}, pytest.param({"ranker_megabytes": 0}, marks=needs_openmp)],
    ids=["ease", "factors"],
)
@pytest.mark.parametrize("kind", ["ratings", "binary", "implicit"])
def test_each_kind_of_feedback_is_recognized_and_learned(client, kind, params):
    rows = rating_rows()
    if kind == "implicit":
        rows = [{"user": x["user"], "item": x["item"]} for x in rows if x["rating"] > 3]
        rating = None
    else:
        convert = (lambda x: 20 * x - 50) if kind == "ratings" else (lambda x: int(x > 3))
        rows, rating = [row | {"rating": convert(row["rating"])} for row in rows], "rating"
    shop = Shop(client).train(rows=rows, rating=rating, params=params)
    version = shop.version
    assert version["feedback"]["kind"] == kind
    assert version["params"]["ranker"] == ("factors" if params else "ease")
    test, baselines = version["metrics"]["test"], version["evaluation"]["baselines"]
    assert test["ndcg_at_10"] > 2 * baselines["popularity"]["ndcg_at_10"]
    assert test.keys() >= {"precision_at_10", "recall_at_10", "coverage"}
    if kind != "implicit":
        assert test["mae"] < 0.5 * baselines["item_mean"]["mae"]
    if kind == "binary":
        assert test["log_loss"] < 0.3
    assert {genre(item) for item in shop.items(user="u1", n=3)} == {1}
    pairs = [{"user": "u1", "item": f"f{i}"} for i in range(60)]
    predicted = np.array(client.predict(shop.model, pairs)["predictions"])
    assert (
        version["feedback"]["low"]
        <= predicted.min()
        <= predicted.max()
        <= version["feedback"]["high"]
    )
    assert predicted[1::4].mean() > predicted[2::4].mean()


def test_the_latest_rating_wins_and_counts_add_up(client):
    rows = [{"user": "a", "item": "x", "n": n, "at": at} for n, at in ((1, 3), (5, 9), (2, 4))]
    rows += [{"user": "b", "item": "y", "n": 3, "at": 1}]
    assert Shop(client).train(rows=rows, rating="n").rating("new", "x") == 2
    assert Shop(client).train(rows=rows, rating="n", time="at").rating("new", "x") == 5
    counted = Shop(client).train(rows=rows, rating="n", params={"feedback": "implicit"})
    assert counted.version["rows"]["repeated"] == 2
    merged = Shop(client).train(
        rows=[rows[0] | {"n": 8}, rows[3]], rating="n", params={"feedback": "implicit"}
    )
    assert (
        ok(counted.get("similar", item="x"))["items"]
        == ok(merged.get("similar", item="x"))["items"]
    )


def test_a_time_column_tests_on_the_latest_rows(client):
    rows = [row | {"at": i} for i, row in enumerate(rating_rows())]
    # The rows go user by user, so the latest are all of users that training never saw.
    version = Shop(client).train(rows=rows, time="at").version
    assert version["metrics"]["test"]["rmse"] == approx(version["baseline"]["test"]["rmse"])


def test_list_metrics_by_hand(client):
    counts = {"a": 4, "b": 3, "c": 2, "d": 1}
    rows = [{"user": i, "item": item} for item, n in counts.items() for i in range(n)]
    shop = Shop(client).train(rows=rows, rating=None, items=None, params={"k": 3})
    result = client.evaluate(shop.model, rows=[{"user": "new", "item": x} for x in "bd"] + rows[:1])
    ndcg = (1 / np.log2(3)) / (1 + 1 / np.log2(3))
    expected = {"ndcg_at_3": ndcg, "precision_at_3": 1 / 3, "recall_at_3": 0.5, "coverage": 0.75}
    assert result["metrics"] == approx(expected)
    assert result["rows_seen_in_training"] == 1


def test_ids_keep_their_spelling(client):
    items = ["007", "7", "9007199254740992", "9007199254740993"]
    for own in (items, items[2:]):
        rows = [{"u": user, "i": item, "stars": 5} for user in (1, 2, "NA") for item in own]
        rows += [{"u": 42, "i": own[0], "stars": 4}]
        shop = Shop(client).train(
            dataset=client.upload(rows)["id"], user="u", item="i", rating="stars", items=None
        )
        assert sorted(shop.items(user=42)) == sorted(own[1:])
        assert shop.items(user="NA") == []
        assert (
            shop.rating(42, own[0]) == shop.rating("42", own[0]) != shop.rating("stranger", own[0])
        )
        ok(shop.post("feedback", rows=[{"u": 42, "i": int(own[-1]), "stars": 3}]))
        assert sorted(shop.items(user="42")) == sorted(own[1:-1])


def test_requests_that_cannot_be_right(client):
    rows, films = rating_rows(), film_rows()
    refused(client.submit("collaborative", fresh(), rows=rows), 422, "rating_not_named", "'rating'")
    refused(
        client.submit("content", fresh(), rows=rows, rating="rating"),
        422,
        "invalid_request",
        "`items`",
    )
    twice = client.upload([*films, films[7]])["id"]
    for family in ("collaborative", "content"):
        job = ok(client.submit(family, fresh(), 120, rows=rows, rating="rating", items=twice))
        assert (job["error"]["code"], "'f7'" in job["error"]["detail"]) == ("duplicate_id", True)


def test_content_serves_new_items_and_users_from_attributes(client):
    people = client.upload([{"user": f"u{i}", "club": f"{GENRES[i % 4]} club"} for i in range(80)])
    rows = [row for row in rating_rows() if row["item"] != "f1"]
    shop = Shop(client).train("content", rows=rows, users=people["id"])
    assert (
        shop.version["metrics"]["test"]["ndcg_at_10"]
        > 2 * shop.version["baseline"]["test"]["ndcg_at_10"]
    )
    ok(shop.patch(*({"item": name, "genres": [name], "year": 1990} for name in GENRES)))
    for user, own in (("u1", "Comedy"), ("u2", "Drama")):
        ranked = ok(shop.post("recommendations", user=user, candidates=GENRES))["items"]
        assert ranked[0]["item"] == own
        assert own in shop.items(user=user, n=15)
    assert "f1" in shop.items(user="u1", n=15)
    assert {genre(item) for item in shop.items("similar", item="Horror", n=3)} == {3}

    ok(shop.patch({"user": "joiner", "club": "Drama club"}, side="users"))
    visitor = ok(
        shop.post("recommendations", attributes={"club": "Drama club"}, n=5, exclude=GENRES)
    )
    assert [x["item"] for x in visitor["items"]] == shop.items(user="joiner", n=5, exclude=GENRES)
    assert {genre(x["item"]) for x in visitor["items"]} == {2}
    refused(shop.patch({"item": "x", "year": "soon"}), 422, "invalid_value", "year")


@given(st.integers(0, 2**31), st.booleans())
def test_both_forms_of_ease_solve_its_problem(seed, by_users):
    random = np.random.default_rng(seed)
    likes = (random.random((7, 9)) * (random.random((7, 9)) < 0.5)).astype(np.float32)
    ranker = load_ranker(_ease(csr_array(likes), by_users, Run())(2.0) | {"shares": np.zeros(9)})
    history = random.random(9).astype(np.float32)
    expected = []
    for item in range(9):
        others = np.delete(likes, item, axis=1)
        weights = np.linalg.solve(others.T @ others + 2 * np.eye(8), others.T @ likes[:, item])
        expected.append(np.delete(history, item) @ weights)
    items = np.arange(9, dtype=np.int32)

    def scores(user, liked):
        return ranker.scores(UserProfile(user, items, liked, liked, {}, items, np.zeros((6, 9)), 0))

    assert scores(-1, history) == approx(expected, abs=1e-5)
    known, folded = scores(3, likes[3]), scores(-1, likes[3])
    assert known == approx(folded, abs=1e-5)


@given(st.integers(0, 2**31), st.integers(1, 40), st.booleans(), st.booleans())
def test_pages_of_tied_scores_join_up_to_the_sorted_list(seed, count, is_boosted, is_limited):
    random = np.random.default_rng(seed)
    size = random.choice([0, 1, 9, 2 * BLOCK + 9])
    head, rest = random.integers(0, size + 1, 2) if seed % 2 else (0, size)
    tail = random.permutation(np.arange(head, size, dtype=np.int32))[: random.integers(9)]
    values, others = (
        random.integers(-2, 3, x).astype(np.float32) for x in (head + len(tail), rest)
    )
    scores = Scores("personal", values, tail, SharedScores(others), 0.5)
    plain = dict(enumerate(others / 2)) | dict(zip([*range(head), *tail], values, strict=True))
    if is_boosted:
        factors = random.choice(np.float32([0.5, 1, 4]), size)
        scores = scores.boosted(factors)
        plain = {i: x * factors[i] if x > 0 else x / factors[i] for i, x in plain.items()}
        # A score of 0 moves too, by next to nothing.
        zeros = np.array([i for i, x in plain.items() if x == 0], int)
        moved = scores.at(zeros)
        assert (np.sign(moved) == np.sign(factors[zeros] - 1)).all()
        assert (abs(moved) < 1e-9).all()
        plain |= dict(zip(zeros.tolist(), moved, strict=True))
    if is_limited:
        among = random.permutation(size)[: size // 2]
        scores, plain = scores.among(among), {i: plain[i] for i in among if i in plain}
    assert scores.at(np.arange(size)).tolist() == [plain.get(i, -np.inf) for i in range(size)]

    allowed, excluded = random.random(size) < 0.8, random.permutation(size)[:3]
    listed, place = [], (np.inf, -1)
    while len((page := scores.top(allowed, excluded, count, *place))[0]):
        listed += zip(page[1].tolist(), page[0].tolist(), strict=True)
        place = listed[-1]
    expected = [(x, i) for i, x in plain.items() if allowed[i] and i not in excluded]
    assert listed == sorted(expected, key=lambda x: (-x[0], x[1]))
