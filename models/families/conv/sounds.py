"""How sounds enter a network: their rate, length and frames, and the layers that read them."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import IO

import numpy as np

from models.arrays import Array
from models.features.mel import BANDS, common_rate, log_mel
from models.networks.backbone import Backbone
from models.tables.sounds import describe_sound, samples_of

_LEAST_SECONDS, _MOST_SECONDS = 0.3, 10.0
_STEPS_A_SECOND = 10


def usual_rate_and_seconds(cells: Sequence[bytes]) -> tuple[int, float]:
    rates, lengths = zip(*map(describe_sound, cells), strict=True)
    seconds = ceil(np.quantile(lengths, 0.95) * _STEPS_A_SECOND) / _STEPS_A_SECOND
    return common_rate(rates), min(max(seconds, _LEAST_SECONDS), _MOST_SECONDS)


def sound_backbone() -> Backbone:
    """Two layers slide along pitch too, as voices differ in it. The rest slide along time alone,
    and the last keeps each pattern's strongest moment, wherever in the sound that is."""
    backbone = Backbone(BANDS, [0.0], [1.0], is_sound=True)

    def convolve(filters: int, kernel: list[int], stride: list[int], margin: list[int]) -> None:
        backbone.add("conv", filters=filters, kernel=kernel, stride=stride, margin=margin)
        backbone.add("norm")
        backbone.add("relu")

    convolve(16, [5, 5], [2, 2], [2, 2])
    convolve(32, [3, 3], [2, 1], [1, 1])
    backbone.add("narrow")
    convolve(64, [3, BANDS // 8], [1, 1], [1, 0])
    convolve(96, [5, 1], [2, 1], [2, 0])
    convolve(128, [5, 1], [1, 1], [2, 0])
    backbone.add("highest")
    return backbone


def frames_of(sounds: Sequence[Array], rate: int, length: int) -> Array:
    """Shaped (sounds, frames, bands, 1). Each is cut or padded to so many samples."""
    even = np.zeros((len(sounds), length), np.float32)
    for row, samples in zip(even, sounds, strict=True):
        row[: len(samples)] = samples[:length]
    frames, level = log_mel(even, rate)
    # Loudness counts for little, and yet can be what tells the classes apart.
    return np.asarray((frames + (level + 3) / 30)[..., None])


class SoundFile:
    """Decoded sounds in a scratch file, from which training takes pieces of one length."""

    def __init__(self, file: IO[bytes], cells: Sequence[bytes], rate: int, length: int) -> None:
        self._file, self._length, self._step = file, length, rate // _STEPS_A_SECOND
        self._ends, self._energies = [0], list[Array]()
        for cell in cells:
            file.write((samples := samples_of(cell, rate)).tobytes())
            self._ends.append(self._ends[-1] + len(samples))
            totals = np.append(0, np.cumsum(samples.astype(float) ** 2))
            starts = np.arange(0, max(len(samples) - length, 0) + 1, self._step)
            self._energies.append(
                totals.take(starts + length, mode="clip") - totals[starts] + 1e-30
            )
        self.has_long = any(len(x) > 1 for x in self._energies)

    def piece(self, row: int, choose: Callable[[Array], int]) -> Array:
        """`choose` picks one of a long sound's pieces by their energies."""
        energies = self._energies[row]
        start = self._ends[row] + (self._step * choose(energies) if len(energies) > 1 else 0)
        self._file.seek(4 * start)
        count = min(self._length, self._ends[row + 1] - start)
        return np.frombuffer(self._file.read(4 * count), np.float32)
