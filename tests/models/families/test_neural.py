"""Networks: their options, their agreement with Keras, and transfer learning."""

import json

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from models.families.neural import load
from models.families.neural.request import NeuralParams
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.features.scaled import ScaledEncoder
from models.run import Run
from models.tables.columns import Input
from models.tasks.tabular.classification import ClassificationHead
from models.tasks.tabular.examples import Examples
from models.tasks.tabular.regression import RegressionHead
from tests.support.harness import fresh, ok, refused
from tests.support.planted import FEATURES, line_rows, mixed_rows

CONVOLUTIONS = [
    {"type": "conv1d", "filters": 4, "kernel_size": 3, "pool": 3},
    {"type": "conv1d", "filters": 3, "kernel_size": 2, "strides": 2, "activation": "tanh"},
    6,
]


def examples_of(kind, count=100):
    """Sixteen numbers with a gap in one, so that a convolution has a flag beside it."""
    x = np.random.default_rng(0).normal(size=(count, 16))
    inputs = Inputs([Input(name=f"x{i}", type="number") for i in range(16)])
    y = {
        "number": x[:, 0] ** 2,
        "binary": x[:, 0] > 0,
        "multiclass": x[:, :3].argmax(axis=1),
        "multilabel": x[:, :3] > 0,
    }[kind].astype(float)
    x[::7, 5] = np.nan
    head = RegressionHead({})
    if kind in ("binary", "multiclass"):
        labels = {"column": {"name": "y", "type": "number"}, "classes": np.unique(y).tolist()}
        head = ClassificationHead({"labels": labels, "positive": None, "threshold": None})
    return Examples(inputs, Rows(x), y, head, [])


def fit(examples, validation=None, **params):
    from models.families.neural import train

    return train.fit(examples, validation, NeuralParams(**params), Run())


def weights_of(fitted):
    return np.concatenate([x.ravel() for x in fitted.weights["network"]["weights"]])


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("number", {"layers": CONVOLUTIONS, "output_activation": "relu"}),
        ("number", {"layers": [], "output_activation": "sigmoid"}),
        ("binary", {"activation": "sigmoid", "dropout": 0.2}),
        ("multiclass", {"optimizer": "sgd"}),
        ("multilabel", {"layers": [{"units": 5, "activation": "linear"}, 7]}),
    ],
)
def test_served_answers_match_keras(kind, params):
    import keras

    from models.families.neural.steps import keras_model

    examples = examples_of(kind)
    weights = fit(examples, epochs=20, **params).weights
    encoded = ScaledEncoder.load(examples.inputs, weights["encoder"]).encode(examples.rows)
    target = weights["target"]
    model = keras_model(NeuralParams(**params).architecture(17, 16, target["outputs"]))
    model.set_weights(weights["network"]["weights"])
    link = {"number": lambda x: x * target["scale"] + target["center"]}
    link["multiclass"] = keras.ops.softmax
    expected = np.asarray(link.get(kind, keras.ops.sigmoid)(model(encoded)))
    estimate = load(examples.inputs, weights)
    served = estimate(examples.rows)
    assert expected.std(axis=0).min() > 0.01
    assert served[:, -target["outputs"] :] == approx(expected, abs=1e-5)
    assert (estimate(examples.rows.block(3, 4)) == served[3]).all()
    assert estimate(examples.rows.block(0, 0)).shape == (0, served.shape[1])


# The middle kernel of the larger network is updated apart from the other arrays.
@pytest.mark.parametrize(("optimizer", "layers"), [("adam", [8]), ("sgd", [130, 130])])
def test_steps_are_those_of_keras(optimizer, layers):
    import keras

    from models.families.neural.steps import keras_model

    examples = examples_of("multiclass", 32)
    params = {"layers": layers, "optimizer": optimizer, "l2": 2, "averaging": False}
    start = fit(examples, epochs=1, learning_rate=1e-30, **params).weights
    model = keras_model(NeuralParams(**params).architecture(17, 16, 3))
    model.set_weights(start["network"]["weights"])
    for layer in model.layers[1:]:
        layer.kernel.regularizer = keras.regularizers.L2(2 / (2 * 32))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.get({"class_name": optimizer, "config": {}}), loss)
    model.optimizer.learning_rate = 0.01
    encoded = ScaledEncoder.load(examples.inputs, start["encoder"]).encode(examples.rows)
    for _ in range(10):
        model.train_on_batch(encoded, examples.y)
    expected = np.concatenate([x.ravel() for x in model.get_weights()])
    ours = fit(examples, epochs=10, learning_rate=0.01, **params)
    assert weights_of(ours) == approx(expected, abs=1e-4)


def test_settled_params_repeat_the_fit_and_xla_compiles_once():
    from models.families.neural.steps import StepConfig, compile_steps

    examples = examples_of("number")
    first = fit(examples, examples_of("number", 300), layers=[9], dropout=0.1)
    history = first.choices["history"]["validation"]
    assert history[first.params.epochs - 1] == approx(min(history), rel=1e-3)
    assert (weights_of(fit(examples, **first.params.model_dump())) == weights_of(first)).all()
    fit(examples_of("number", 333), **first.params.model_dump())
    steps = compile_steps(StepConfig(first.params.architecture(17, 16, 1), "number", 0.1, "adam"))
    assert steps.experimental_get_tracing_count() == 1
    undropped = fit(examples, **first.params.model_dump() | {"dropout": 0})
    assert (weights_of(undropped) != weights_of(first)).any()


def test_losses_stream_per_epoch(client):
    params = {"epochs": 5, "l2": 0, "early_stopping": False}
    body = {"rows": line_rows(), "target": "y", "params": params, "refit": False}
    job = ok(client.submit("neural", fresh(), wait=120, **body))
    lines = client.get(f"/v1/jobs/{job['id']}/events").text.splitlines()
    events = [json.loads(line[6:]) for line in lines if line.startswith("data: ")]
    losses = {event["step"]: event["losses"] for event in events if event.get("losses")}
    assert list(losses) == [1, 2, 3, 4, 5]
    assert losses[5]["train"] < losses[1]["train"]
    assert losses[5]["validation"] == approx(job["result"]["metrics"]["validation"]["rmse"])


def test_class_weights_move_the_probabilities(client):
    rows = [{"x": i % 2, "y": "yes" if i % 5 == 0 else "no"} for i in range(200)]
    params = {"class_weight": "balanced", "epochs": 60, "early_stopping": False, "l2": 0}
    client.train("neural", model := fresh(), rows=rows, target="y", params=params)
    assert client.predict(model, [{"x": 0}])["probabilities"] == [approx([0.5, 0.5], abs=0.05)]


def test_a_convolution_finds_a_shape_wherever_it_is(client):
    random, rows = np.random.default_rng(0), []
    for i in range(300):
        signal, at = random.normal(0, 0.3, 40), random.integers(38)
        signal[at : at + 3] += [2, 0, -2] if i % 2 else [-2, 0, 2]
        rows.append({f"t{t}": x for t, x in enumerate(signal)} | {"y": ["up", "down"][i % 2]})
    layers = [{"type": "conv1d", "filters": 8, "kernel_size": 3, "pool": 38}]
    params = {"layers": layers, "l2": 2, "epochs": 100}
    version = client.train("neural", fresh(), rows=rows, target="y", params=params, refit=False)
    assert version["metrics"]["test"]["accuracy"] > 0.95


def test_a_diverging_fit_names_the_remedy(client):
    params = {"optimizer": "sgd", "learning_rate": 100, "activation": "linear"}
    job = ok(client.submit("neural", fresh(), 120, rows=line_rows(), target="y", params=params))
    assert job["error"]["code"] == "diverged"
    assert "learning_rate" in job["error"]["detail"]


@pytest.mark.parametrize(
    ("params", "code", "mention"),
    [
        ({"layers": [8192] * 3}, "model_too_large", "limit"),
        ({"layers": [4, {"type": "conv1d"}]}, "invalid_request", "before dense"),
        ({"layers": [{"type": "conv1d", "kernel_size": 9}]}, "invalid_layers", "kernel_size"),
        ({"output_activation": "relu"}, "invalid_request", "regression"),
        ({"fine_tune": True}, "invalid_request", "base"),
        ({"base": "a/b"}, "invalid_request", "params.base"),
    ],
)
def test_wrong_params_are_refused_at_once(client, params, code, mention):
    answer = client.submit("neural", fresh(), rows=mixed_rows(40), target="label", params=params)
    refused(answer, 422, code, mention)


@pytest.fixture(scope="module")
def base(client):
    body = {"rows": mixed_rows(), "target": "amount", "features": FEATURES}
    return client.train("neural", fresh(), **body, params={"layers": [16], "l2": 1})["model"]


def test_a_base_helps_with_few_rows(client, base):
    body = {"rows": mixed_rows(24, seed=2), "target": "label", "features": FEATURES}
    moved = client.train("neural", fresh(), **body, params={"base": f"{base}:live", "l2": 2})
    assert (moved["params"]["base"], moved["params"]["layers"]) == (f"{base}:1", [16])
    alone = client.train("neural", fresh(), **body, params={"layers": [16]})
    again = client.train("neural", fresh(), **moved["request"])
    assert again["metrics"] == moved["metrics"]
    with_base, without = (
        client.evaluate(x["model"], rows=mixed_rows(seed=3))["metrics"]["log_loss"]
        for x in (moved, alone)
    )
    assert with_base < 0.7 * without


@pytest.mark.parametrize("fine_tune", [False, True])
def test_hidden_layers_change_only_by_fine_tuning(fine_tune):
    from dataclasses import replace

    from models.artifact import Artifact

    first = fit(examples_of("number"), layers=[9], epochs=3)
    examples = replace(examples_of("multiclass"), base=Artifact({"weights": first.weights}, {}))
    second = fit(examples, layers=[9], epochs=3, l2=1, base="a:1", fine_tune=fine_tune)
    before, after = (x.weights["network"]["weights"] for x in (first, second))
    assert (before[0] != after[0]).any() == fine_tune
    assert after[-2].shape == (9, 3)
    assert after[-2].any()


def test_a_base_that_does_not_fit_is_refused(client, base):
    rows = mixed_rows(40)

    def submit(rows=rows, target="label", **params):
        params = {"base": f"{base}:1"} | params
        return client.submit("neural", fresh(), rows=rows, target=target, params=params)

    lacking = [{name: x for name, x in row.items() if name != "color"} for row in rows]
    refused(submit(lacking), 422, "invalid_base", "'color'", "lacks")
    mistyped = [row | {"x": row["color"]} for row in rows]
    refused(submit(mistyped), 422, "invalid_base", "'x'", "number")
    refused(submit(target="color"), 422, "invalid_base", "as an input")
    refused(submit(layers=[3]), 422, "invalid_base", "params.layers")
    refused(submit(base=f"{base}:9"), 404, "version_not_found")
    other = client.train("linear", fresh(), rows=line_rows(), target="y")["model"]
    refused(submit(base=other), 422, "invalid_base", "linear")
