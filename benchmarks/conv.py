"""A whole `conv` job without a split, beside Keras's `fit` of the same network on arrays."""

import numpy as np

from benchmarks import rig
from benchmarks.images import fashion, fashion_zip
from tests.support.harness import fresh

#: Images of each class, and epochs.
CASES = [(100, 10), (1_000, 5)]
BATCH_SIZE = 64


def measure(api, data, scratch, per_class, epochs):
    (x, y), (test_x, test_y) = fashion(data, "train", per_class), fashion(data, "t10k", 200)
    np.savez(scratch / "images.npz", x=x, y=y, test_x=test_x, test_y=test_y)
    model, dataset = fresh(), api.upload(fashion_zip(data, "train", per_class))["id"]
    request = {"dataset": dataset, "split": {"validation": 0, "test": 0}}
    request["params"] = {"epochs": epochs, "batch_size": BATCH_SIZE}
    seconds, _ = rig.timed(lambda: api.train("conv", model, **request))
    scored = api.evaluate(model, dataset=api.upload(fashion_zip(data, "t10k", 200))["id"])
    peer = rig.run_peer("fitserve", "keras_network.py", scratch / "images.npz", epochs, BATCH_SIZE)
    return len(y), epochs, seconds, scored["metrics"]["accuracy"], *peer, rig.lead(peer[0], seconds)


def run(data, scratch):
    header = "Images", "Epochs", "Job, s", "Accuracy", "Keras, s", "Accuracy", "Lead"
    with rig.service(scratch) as server, rig.table(*header) as add:
        api = server.client
        # The first job waits for TensorFlow's import, which the peer's seconds leave out too.
        first = api.upload(fashion_zip(data, "train", 5))["id"]
        api.train("conv", fresh(), dataset=first, params={"epochs": 1})
        for case in CASES:
            add(*measure(api, data, scratch, *case))
