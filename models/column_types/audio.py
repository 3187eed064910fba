"""Sounds, as FLAC files. `conv` reads them itself, and other families as cepstral statistics."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from models.arrays import Array, State
from models.column_types.base import ColumnEncoder, ColumnType, Feature
from models.features.mel import BANDS, band_edges, common_rate, log_mel
from models.features.params import FeatureParams
from models.tables import sounds
from models.tables.columns import Input
from models.tables.files import as_base64

_COEFFICIENTS, _PARTS = 13, 4
_STATISTICS = ("mean", "spread", "change", *(f"part {i + 1}" for i in range(_PARTS)))
#: Of the scale of `log_mel`. Frames at either end that are weaker are silence.
_AUDIBLE = 0.4


class _Summary(NamedTuple):
    rate: int
    #: Shaped (`_STATISTICS`, bands).
    by_band: Array
    level: float
    seconds: float


def _summarize(cell: bytes) -> _Summary:
    frames, level = log_mel(sounds.samples_of(cell, sounds.HIGHEST_RATE), sounds.HIGHEST_RATE)
    if len(audible := np.flatnonzero(frames.max(axis=1) > _AUDIBLE)):
        frames = frames[audible[0] : audible[-1] + 1]
    frames = frames.repeat(_PARTS if len(frames) < _PARTS else 1, axis=0)
    mean, change = frames.mean(axis=0), np.abs(np.diff(frames, axis=0)).mean(axis=0)
    parts = [part.mean(axis=0) - mean for part in np.array_split(frames, _PARTS)]
    rate, seconds = sounds.describe_sound(cell)
    by_band = np.array([mean, frames.std(axis=0), change, *parts])
    return _Summary(rate, by_band, level.item(), seconds)


class CepstralEncoder(ColumnEncoder):
    """How the spectrum is shaped, how it varies, and how each quarter of the sound differs."""

    learns = True

    def __init__(self, spec: Input, state: State) -> None:
        names = [f"{x} {i}" for x in _STATISTICS for i in range(_COEFFICIENTS)]
        names += ["level", "seconds"]
        self.features = [Feature(f"{spec.name}:{name}", (spec.name,)) for name in names]
        # A cosine transform of the bands that the training sounds had.
        used = np.arange(state["bands"])
        self._cosines = np.zeros((BANDS, _COEFFICIENTS))
        self._cosines[used] = np.cos(np.pi * np.outer(used + 0.5, range(_COEFFICIENTS)) / len(used))

    @staticmethod
    def prepare(spec: Input, cells: Sequence[bytes | None]) -> list[_Summary | None]:
        return [_summarize(cell) if cell else None for cell in cells]

    @staticmethod
    def fit(spec: Input, summaries: Sequence[_Summary | None], params: FeatureParams) -> State:
        rate = common_rate([x.rate for x in summaries if x] or [sounds.HIGHEST_RATE])
        return {"bands": int(np.sum(band_edges(sounds.HIGHEST_RATE)[2:] <= band_edges(rate)[-1]))}

    def transform(self, summaries: Sequence[_Summary | None]) -> Array:
        values = np.full((len(summaries), len(self.features)), np.nan)
        for row, x in zip(values, summaries, strict=True):
            if x:
                row[:-2], row[-2:] = (x.by_band @ self._cosines).ravel(), (x.level, x.seconds)
        return values


TYPE = ColumnType(
    bytes,
    read=lambda value, _: sounds.SoundReader()(value),
    encoder=CepstralEncoder,
    recognizes=lambda values: sounds.looks_like_sound(next(iter(values))),
    to_json=as_base64,
    request_reader=lambda: sounds.SoundReader(sounds.SECONDS_PER_REQUEST),
)
