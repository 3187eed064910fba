"""`conv` on Fashion-MNIST: few images with and without a pretrained base, then all of them."""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.rig import peak_memory, show, timed
from tests.support.harness import Server, fresh
from tests.support.pictures import file_of, zip_of

#: Where Debian's dataset-fashion-mnist puts it, for a data folder that has no copy.
INSTALLED = Path("/usr/share/datasets")
BASE = "timm/resnet18.a1_in1k"
STARTS = {
    "Nothing": {},
    "ResNet-18, output layer": {"base": BASE},
    "ResNet-18, fine-tuned": {"base": BASE, "fine_tune": True},
}


def fashion(data, part, per_class=None):
    folder = (data if (data / "fashion-mnist").exists() else INSTALLED) / "fashion-mnist"

    def read(name, offset):
        content = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=offset)

    images, labels = read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)
    rows = [i for label in range(10) for i in np.flatnonzero(labels == label)[:per_class]]
    return images[rows], labels[rows]


def fashion_zip(data, part, per_class=None):
    each = enumerate(zip(*fashion(data, part, per_class), strict=True))
    return zip_of({f"{label}/{i}.png": file_of(Image.fromarray(x)) for i, (x, label) in each})


def measure(server, train, test, params):
    api, model = server.client, fresh()
    with peak_memory(server.fits) as peak:
        seconds, _ = timed(lambda: api.train("conv", model, dataset=train["id"], params=params))
    return api.evaluate(model, dataset=test["id"])["metrics"]["accuracy"], seconds, peak[0]


def run(data, scratch):
    figures = ["Test accuracy", "Job seconds", "Job's peak MB"]
    with Server(scratch, pretrained_bases=BASE) as server:
        api = server.client
        few, test = (api.upload(fashion_zip(data, *x)) for x in (("train", 20), ("t10k", 200)))
        print("20 images a class, scored on 2,000 test images\n")
        rows = [[name, *measure(server, few, test, params)] for name, params in STARTS.items()]
        show(["Start", *figures], *rows)

        content, test = fashion_zip(data, "train"), api.upload(fashion_zip(data, "t10k"))
        seconds, train = timed(lambda: api.upload(content))
        row = [train["rows"], seconds, *measure(server, train, test, {})]
        show(["Images", "Upload seconds", *figures], row)
