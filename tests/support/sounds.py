"""Sounds whose class is known."""

import io

import numpy as np
import soundfile

from tests.support.pictures import cell

#: The pitch at the start and at the end, in hertz.
SWEEPS = {"up": (400, 1_200), "down": (1_200, 400), "low": (300, 300), "high": (1_500, 1_500)}


def sweep(kind, random, rate=8_000):
    seconds = random.uniform(0.2, 0.3)
    pitches = np.linspace(*SWEEPS[kind], int(seconds * rate)) * random.uniform(0.9, 1.1)
    tone = np.sin(2 * np.pi * np.cumsum(pitches) / rate) * np.hanning(len(pitches)) ** 0.3
    return random.uniform(0.1, 0.5) * tone


def sound_file(samples, rate=8_000, kind="WAV", subtype=None):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=kind)
    return file.getvalue()


def sound_rows(count=60, seed=0, kinds=("up", "down", "low")):
    random, labels = np.random.default_rng(seed), [kinds[i % len(kinds)] for i in range(count)]
    return [{"audio": cell(sound_file(sweep(x, random))), "label": x} for x in labels]
