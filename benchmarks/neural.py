"""Training speed of one dense network on 48,000 rows, with the same batches and epochs for all."""

import json
import os
import subprocess
import sys

import numpy as np

from benchmarks.rig import PEERS, show
from tests.support.harness import ROOT

LIBRARIES = {
    "fitserve": "fitserve `neural`",
    "keras": "Keras `fit`",
    "keras-grouped": "Keras `fit`, `steps_per_execution=100`",
    "scikit-learn": "scikit-learn MLP",
}


def fit_once(library, path):
    """All run in the project's environment, so that Keras and fitserve share one TensorFlow."""
    command = [sys.executable, PEERS / "fit_networks.py", library, path]
    settings = {"PYTHONPATH": str(ROOT), "TF_CPP_MIN_LOG_LEVEL": "3"}
    printed = subprocess.check_output(command, text=True, env=os.environ | settings)
    return json.loads(printed.splitlines()[-1])


def run(data, scratch):
    random, path = np.random.default_rng(0), scratch / "rows.npz"
    x = random.normal(size=(48_000, 40)).astype(np.float32)
    scores = np.tanh(x @ random.normal(size=(40, 16)) / 4) @ random.normal(size=(16, 4))
    np.savez(path, x=x, y=(scores + random.gumbel(size=scores.shape)).argmax(axis=1))
    figures = {name: min(fit_once(key, path) for _ in range(2)) for key, name in LIBRARIES.items()}
    ours, _ = figures[LIBRARIES["fitserve"]]
    show(
        ["Library", "Seconds, best of two", "Times fitserve's", "Last epoch's loss"],
        *([name, seconds, seconds / ours, loss] for name, (seconds, loss) in figures.items()),
    )
