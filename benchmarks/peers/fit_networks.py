"""One fit of a 40-64-32-4 network in a fresh process: batches of 32, 10 epochs, Adam at 0.001.

The seconds are of the fit alone, with building and compiling and without imports.
"""

import json
import sys
import time
import warnings

import numpy as np

warnings.simplefilter("ignore")
library, path = sys.argv[1:]
with np.load(path) as data:
    x, y = data["x"], data["y"]
HIDDEN, BATCH, EPOCHS, RATE, CLASSES = [64, 32], 32, 10, 0.001, 4


def with_keras(steps_per_execution=1):
    import keras

    def fit():
        hidden = [keras.layers.Dense(units, "relu") for units in HIDDEN]
        model = keras.Sequential([keras.Input(x.shape[1:]), *hidden, keras.layers.Dense(CLASSES)])
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile(keras.optimizers.Adam(RATE), loss, steps_per_execution=steps_per_execution)
        return model.fit(x, y, BATCH, EPOCHS, verbose=0).history["loss"][-1]

    return fit


def with_scikit_learn():
    from sklearn.neural_network import MLPClassifier

    model = MLPClassifier(
        HIDDEN, alpha=0, batch_size=BATCH, learning_rate_init=RATE, max_iter=EPOCHS, random_state=0
    )
    return lambda: model.fit(x, y).loss_


def with_fitserve():
    from models.families.neural import train
    from models.families.neural.request import NeuralParams
    from models.features.inputs import Inputs
    from models.features.rows import Rows
    from models.run import Run
    from models.tables.columns import Input
    from models.tasks.tabular.classification import ClassificationHead
    from models.tasks.tabular.examples import Examples

    inputs = Inputs([Input(name=f"x{i}", type="number") for i in range(x.shape[1])])
    labels = {"column": {"name": "y", "type": "number"}, "classes": list(range(CLASSES))}
    head = ClassificationHead({"labels": labels, "positive": None, "threshold": None})
    examples = Examples(inputs, Rows(x.astype(float)), y.astype(float), head, [])
    params = NeuralParams(layers=HIDDEN, batch_size=BATCH, epochs=EPOCHS, learning_rate=RATE, l2=0)
    return lambda: train.fit(examples, None, params, Run(threads=2)).choices["history"]["train"][-1]


fit = {
    "fitserve": with_fitserve,
    "keras": with_keras,
    "keras-grouped": lambda: with_keras(100),
    "scikit-learn": with_scikit_learn,
}[library]()
started = time.perf_counter()
loss = fit()
print(json.dumps([time.perf_counter() - started, float(loss)]))
