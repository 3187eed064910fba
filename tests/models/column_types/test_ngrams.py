"""Pairs of words and pieces of words, and the solver that linear classifiers use on them."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import random_array
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from models.column_types.text import TfidfEncoder, terms_of
from models.families.logistic.dual import DualAscent
from models.features.params import FeatureParams
from models.tables.columns import Input, TypeOptions
from models.tables.table import Table
from tests.support.driver import columns, outputs, train

SPEC = Input(name="t", type="text", tokenizer=2)


@pytest.mark.parametrize(
    ("family", "learned", "asked"),
    [
        ("logistic", ["dog bites man", "man bites dog"], ["a dog bites", "a man bites"]),
        ("xgboost", ["dog bites man", "man bites dog"], ["dog bites man", "man bites dog"]),
        ("logistic", ["my refund", "my password"], ["refnud", "pasword"]),
        ("logistic", ["моя доставка", "моя оплата"], ["доставки", "оплатой"]),
        ("logistic", ["मेरी किताब", "मेरी दुकान"], ["किताबें", "दुकानों"]),
        ("logistic", ["내 배송이", "내 결제가"], ["배송은", "결제를"]),
        ("logistic", ["狗咬人", "人咬狗"], ["那狗咬人了", "那人咬狗了"]),
    ],
)
def test_order_typing_errors_and_endings(family, learned, asked):
    frame = pl.DataFrame({"t": learned * 14, "y": ["a", "b"] * 14})
    trained = train(family, Table.infer(frame, TypeOptions(types={"t": "text"})), target="y")
    assert np.diag(outputs(trained, columns(t=asked))).min() > 0.6


@given(st.lists(st.none() | st.text("ab1 語", max_size=12), min_size=1, max_size=6))
def test_a_text_has_the_same_features_alone_as_among_others(texts):
    documents = TfidfEncoder.prepare(SPEC, ["ab ba a", *texts])
    encoder = TfidfEncoder(SPEC, TfidfEncoder.fit(SPEC, documents, FeatureParams()))
    rows, features, weights = encoder.transform(documents)
    assert weights[rows == 0] @ weights[rows == 0] == pytest.approx(1)
    for row, document in enumerate(documents):
        _, own, own_weights = encoder.transform([document])
        assert (own.tolist(), own_weights.tolist()) == (
            features[rows == row].tolist(),
            weights[rows == row].tolist(),
        )


@given(st.text(st.characters(max_codepoint=127)) | st.text("aB1_ $%!?.\n\x1c"))
def test_ascii_has_the_words_of_the_general_rule(text):
    # The letter at the end takes the text to the rule for any script.
    general = [x for x in terms_of(f"{text} é", SPEC) if x != "é"]
    assert terms_of(text, SPEC) == general


@given(st.lists(st.text("abc ", max_size=30), min_size=1, max_size=5), st.integers(1, 40))
def test_the_weights_follow_their_definition(texts, most):
    documents = TfidfEncoder.prepare(SPEC, [*texts, "ab " * 300 + "c"])
    state = TfidfEncoder.fit(SPEC, documents[1:], FeatureParams(max_terms=most))
    rows, features, weights = TfidfEncoder(SPEC, state).transform(documents)
    found = np.zeros((len(documents), len(state["idf"])))
    found[rows, features] = weights
    vocabularies = state["terms"], state["pairs"], state["pieces"]
    idfs = np.split(state["idf"], np.cumsum(list(map(len, vocabularies)))[:-1])
    for words, row in zip(documents, found, strict=True):
        padded = [f" {word} " for word in words]
        pieces = [x[i : i + n] for x in padded for n in (2, 3, 4) for i in range(len(x) - n + 1)]
        kinds, expected = (words, list(pairwise(words)), pieces), []
        for terms, known, idf, length in zip(
            kinds, vocabularies, idfs, state["lengths"], strict=True
        ):
            counts = np.array([terms.count(x) for x in known])
            part = (counts > 0) * (1 + np.log(counts.clip(1))) * idf
            expected += list(part * length / (np.linalg.norm(part) or 1))
        assert row == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 5])
def test_dual_ascent_finds_what_scikit_learn_does(classes):
    random = np.random.default_rng(0)
    x = random_array((400, 60), density=0.1, rng=random, format="csr")
    # The first class is much the commonest, which a penalty on the intercepts would understate.
    logits = x @ random.normal(0, 2, (60, classes)) + 3 * np.eye(classes)[0]
    y, weights = (
        (logits + random.gumbel(size=logits.shape)).argmax(axis=1),
        random.integers(0, 3, 400) * 1.0,
    )
    solver = DualAscent(x, y, weights)
    for l2 in (100, 1, 0.1):
        slopes, intercepts, converged = solver.solve(l2)
        found = x @ slopes.T + intercepts
        found = softmax(np.hstack([0 * found, found])[:, -classes:], axis=1)
        exact = LogisticRegression(alpha=l2, tol=1e-9, max_iter=1_000).fit(x, y, weights)
        assert converged
        assert np.abs(found - exact.predict_proba(x)).mean() < 0.02
