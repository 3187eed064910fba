"""Pretrained networks beside the other columns, in this process."""

import json
import time

import numpy as np
import pytest
import safetensors.numpy
from scipy.special import erf, softmax

from models.artifact import unpack
from models.errors import InputError
from models.networks.language import is_english
from models.networks.library import LIBRARY, Library
from tests.support.driver import InProcess
from tests.support.networks import HEADS, LAYERS, VOCABULARY, WIDTH, topic_rows, write_small_bert
from tests.support.pictures import image_rows

KNOWN, NEW = slice(3), slice(3, None)
HUB_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture
def allow(monkeypatch, pretrained):
    def allow(*encoders):
        fresh = Library(allowed={"text": encoders, "image": [pretrained["pretrained_bases"]]})
        for name, value in vars(fresh).items():
            monkeypatch.setattr(LIBRARY, name, value)

    allow(pretrained["text_encoders"])
    return allow


def exact_vector(tensors, ids):
    def normalized(x, name):
        x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
        return x * tensors[f"{name}.LayerNorm.weight"] + tensors[f"{name}.LayerNorm.bias"]

    def dense(x, name):
        return x @ tensors[f"{name}.weight"].T + tensors[f"{name}.bias"]

    kinds = {"word": ids, "position": np.arange(len(ids)), "token_type": 0}
    x = sum(tensors[f"embeddings.{x}_embeddings.weight"][at] for x, at in kinds.items())
    x = normalized(x, "embeddings")
    for layer in (f"encoder.layer.{i}" for i in range(LAYERS)):
        query, key, value = (
            dense(x, f"{layer}.attention.self.{name}").reshape(len(x), HEADS, -1)
            for name in ("query", "key", "value")
        )
        shares = softmax(np.einsum("ahd,bhd->hab", query, key) / (WIDTH / HEADS) ** 0.5, axis=2)
        mixed = np.einsum("hab,bhd->ahd", shares, value).reshape(len(x), -1)
        x = x + dense(mixed, f"{layer}.attention.output.dense")
        x = normalized(x, f"{layer}.attention.output")
        inner = dense(x, f"{layer}.intermediate.dense")
        inner *= (1 + erf(inner / 2**0.5)) / 2
        x = normalized(x + dense(inner, f"{layer}.output.dense"), f"{layer}.output")
    return x.mean(axis=0) / np.linalg.norm(x.mean(axis=0))


def test_the_graph_computes_bert_and_a_folder_may_bring_its_own(allow, tmp_path):
    allow(name := str(folder := write_small_bert(tmp_path / "bert")), str(tmp_path))
    embedder, text = LIBRARY.obtain("text", name)[0], "my cat was the new hotel"
    ids = [VOCABULARY.index(x) for x in f"[CLS] {text} [SEP]".split()]
    exact = exact_vector(safetensors.numpy.load_file(folder / "model.safetensors"), ids)
    vector, missing, long = embedder.vectors(None, [text, None, "cat " * 10**6])
    assert (vector @ exact > 0.999, missing, len(long)) == (True, None, WIDTH)

    (tmp_path / "config.json").write_text(json.dumps({"model_type": "other"}))
    (folder / "tokenizer.json").copy_into(tmp_path)
    with pytest.raises(InputError, match=r"no plain BERT, and has no onnx/model\.onnx"):
        LIBRARY.obtain("text", str(tmp_path))
    (tmp_path / "onnx").mkdir()
    (graph := tmp_path / "onnx/model.onnx").write_bytes(b"damaged")
    with pytest.raises(InputError, match="does not run"):
        LIBRARY.obtain("text", str(tmp_path))
    unpack(LIBRARY.store.read(embedder.digest))["graph"].tofile(graph)
    assert (LIBRARY.obtain("text", str(tmp_path))[0].vectors(None, [text])[0] == vector).all()


def test_the_usual_encoder_from_the_hub(allow):
    allow(HUB_ENCODER)
    try:
        embedder, _ = LIBRARY.obtain("text", HUB_ENCODER)
    except InputError as error:
        if error.code != "base_unavailable":
            raise
        pytest.skip(f"needs the Hugging Face Hub: {error.detail}")
    texts = ["How do I get my money back?", "I would like a refund.", "How do I get my dog back?"]
    asked, same, other = embedder.vectors(None, texts)
    assert asked @ same > asked @ other + 0.05


@pytest.mark.parametrize(
    ("family", "params"),
    [
        ("logistic", {"text": "both"}),
        ("tree", {"text": "pretrained"}),
        ("forest", {"text": "pretrained", "n_estimators": 20}),
        ("xgboost", {"text": "pretrained"}),
        ("auto", {"budget_seconds": 12}),
    ],
)
def test_words_that_training_never_had(allow, pretrained, family, params):
    api, new = InProcess(), topic_rows(NEW, 30, seed=1)
    request = {"rows": topic_rows(KNOWN), "target": "topic", "split": {"folds": 0}}
    # `auto` does without an encoder that takes much of its budget to load, as on a busy machine.
    _held = LIBRARY.obtain("text", pretrained["text_encoders"])
    report = api.train(family, "m", **request, params=params)
    assert pretrained["text_encoders"] in json.dumps(report["params"])
    answer = api.predict("m", [*new, {"text": None, "x": 1}])
    assert (
        np.mean([x == row["topic"] for x, row in zip(answer["predictions"], new, strict=False)])
        > 0.8
    )
    assert api.predict("m", new[:1])["probabilities"] == answer["probabilities"][:1]


def test_families_without_classes(allow):
    api, params = InProcess(), {"text": "pretrained"}
    rows, new = ([{"text": x["text"]} for x in topic_rows(words, 90)] for words in (KNOWN, NEW))
    api.train("kmeans", "k", rows=rows, params=params | {"k": 3})
    assert api.predict("k", new[:3])["predictions"] == api.predict("k", rows[:3])["predictions"]
    api.train("pca", "p", rows=rows, params=params | {"components": 2})
    near = np.linalg.norm(
        np.array(api.predict("p", new[:3])["predictions"])[:, None]
        - api.predict("p", rows[:3])["predictions"],
        axis=2,
    )
    assert near.argmin(axis=1).tolist() == [0, 1, 2]
    api.train("anomaly", "a", rows=rows[::3] + rows[1::3], params=params)
    assert api.predict("a", rows[:3])["predictions"] == [False, False, True]
    api.train(
        "linear",
        "l",
        rows=[x | {"y": i % 3} for i, x in enumerate(rows)],
        target="y",
        params=params,
    )
    assert np.round(api.predict("l", new[:3])["predictions"]).tolist() == [0, 1, 2]


def test_auto_goes_on_without_an_encoder_and_says_so(allow, monkeypatch):
    def warnings():
        request = {"rows": topic_rows(KNOWN), "target": "topic", "features": ["text"]}
        report = InProcess().train("auto", "m", **request, params={"budget_seconds": 1})
        assert report["metrics"]["test"]["accuracy"] > 0.8
        return next(x for x in report["warnings"] if x.startswith("No pretrained encoder"))

    allow()
    assert "FITSERVE_TEXT_ENCODERS" in warnings()
    allow("/absent")
    assert "has no config.json" in warnings()
    monkeypatch.setattr(LIBRARY, "obtain", lambda *_: time.sleep(3))
    assert "not ready within the budget" in warnings()


def test_other_languages_get_the_multilingual_encoder(allow):
    allow("english", "org/Multilingual-small")
    for texts, expected in (
        (
            [
                "Where is my card?",
                "The café was closed",
                "I lost my wallet on the way to the station",
                None,
            ],
            True,
        ),
        (["Ada Lovelace", "Leonardo da Vinci", "Alan Turing", *["John Smith"] * 30], True),
        (["Wo ist meine Karte?", "Das Paket kam nicht an"], False),
        (["No me llega la tarjeta", "Quiero cambiar el pin de mi cuenta"], False),
        (["我的卡在哪里"], False),
    ):
        assert is_english(texts) == expected, texts
    assert [LIBRARY.default("text", x) for x in (True, False)] == list(LIBRARY.allowed["text"])


def test_an_image_beside_other_columns(allow, pretrained):
    def rows(count, seed):
        found = [x | {"size": i % 5} for i, x in enumerate(image_rows(count, seed))]
        return [
            {"image": x["image"], "size": x["size"], "y": 4 * x["red"] + x["size"]} for x in found
        ]

    api, known, new = InProcess(), rows(90, 0), rows(20, 1)
    known[0]["image"] = None
    request = {"rows": known, "target": "y", "split": {"folds": 0}}
    assert api.train("linear", "m", **request)["left_out"] == {"image": "it holds images"}
    report = api.train("linear", "m", **request, features=["image", "size"])
    assert report["params"]["image_base"] == pretrained["pretrained_bases"]
    assert [x["column"] for x in report["importances"]] == ["image", "size"]
    answers = api.predict("m", [*new, {"image": None, "size": 2}])["predictions"]
    np.testing.assert_allclose(answers, [*(x["y"] for x in new), 4], atol=1.5)
