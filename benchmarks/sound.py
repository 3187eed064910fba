"""`conv` on spoken digits: clean, under noise, and for a speaker who was left out of training."""

import io
import zipfile
from statistics import fmean

import numpy as np
import soundfile

from benchmarks import rig
from tests.support.harness import fresh
from tests.support.pictures import zip_of

AUGMENT = {"noise": 0.5, "shift": 0.15, "gain": 10, "microphone": 0.8, "speed": 0.2}
WAYS = {
    "`conv`": ("conv", {}),
    "`conv`, augmented": ("conv", {"augment": AUGMENT}),
    "`logistic`": ("logistic", {}),
}


def files_of(path):
    with zipfile.ZipFile(path) as archive:
        return {x: archive.read(x) for x in archive.namelist() if x.endswith(".wav")}


def with_noise(content, random):
    """White, and 10 dB below the signal."""
    samples, rate = soundfile.read(io.BytesIO(content))
    samples += random.normal(0, np.sqrt(np.mean(samples**2) / 10), len(samples))
    soundfile.write(file := io.BytesIO(), samples, rate, "FLOAT", format="WAV")
    return file.getvalue()


def accuracy(api, model, files):
    return api.evaluate(model, dataset=api.upload(zip_of(files))["id"])["metrics"]["accuracy"]


def left_out(api, family, params, files, speaker):
    own = {name: x for name, x in files.items() if f"_{speaker}_" in name}
    others = api.upload(zip_of({name: x for name, x in files.items() if name not in own}))
    api.train(family, model := fresh(), dataset=others["id"], target="label", params=params)
    return accuracy(api, model, own)


def run(data, scratch):
    train, test = (files_of(data / f"spoken-digits-{x}.zip") for x in ("train", "test"))
    random = np.random.default_rng(0)
    noisy = {name: with_noise(x, random) for name, x in test.items()}
    speakers = sorted({name.split("_")[1] for name in train})
    with rig.service(scratch) as server:
        api = server.client
        seconds, dataset = rig.timed(lambda: api.upload(zip_of(train)))
        print(f"The upload of {len(train):,} sounds took {seconds:.1f} s.\n")
        with rig.table("Model", "Job seconds", "Clean", "With noise") as add:
            for name, (family, params) in WAYS.items():
                model, body = fresh(), {"dataset": dataset["id"], "params": params}
                seconds, _ = rig.timed(lambda: api.train(family, model, target="label", **body))  # noqa: B023
                add(name, seconds, accuracy(api, model, test), accuracy(api, model, noisy))
        with rig.table("Speaker left out", *speakers, "Mean") as add:
            for name, way in WAYS.items():
                each = [left_out(api, *way, train, speaker) for speaker in speakers]
                add(name, *each, fmean(each))
