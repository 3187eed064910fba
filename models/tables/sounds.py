"""The meaning of a sound cell. An upload and a predict request both end up here.

A cell is stored as a FLAC file of one channel, at the recording's own rate up to 16 kHz.
libsndfile decodes and soxr resamples. Both are imported on first need.
"""

import io
import re
from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np

from models.arrays import Array
from models.tables.files import LIMITS, PastLimitError, file_bytes, first_bytes

HIGHEST_RATE = 16_000
#: What the sounds of one request may last together, which bounds its work.
SECONDS_PER_REQUEST = 3_600
#: Eight channels at 192 kHz. With more, decoding would cost more than the seconds suggest.
_MOST_SAMPLES_A_SECOND = 8 * 192_000
_START = re.compile(
    rb"(?s)(?:RIF[FX]|RF64)....WAVE|fLaC|OggS|ID3[\0-\4]|\xff[\xe2\xe3\xf2-\xf5\xfa-\xfd]"
)
_OTHER_FORMATS = re.compile(rb"(?s)....ftyp|\x1a\x45\xdf\xa3|\xff[\xf0\xf1\xf8\xf9]|#!AMR|0&\xb2u")
_BLOCK_SAMPLES = 2**20
#: Under this peak, 16 bits would lose what a recording of 24 has.
_QUIET = 0.05


def looks_like_sound(text: str) -> bool:
    return _START.match(first_bytes(text)) is not None


class SoundReader:
    """Turns a file's bytes, or their base64, into a cell. A cell reads as itself."""

    def __init__(self, most_seconds_in_all: float = inf) -> None:
        self._seconds_left = most_seconds_in_all

    def __call__(self, value: object) -> bytes:
        import soundfile

        data = file_bytes(value, "a sound")
        if _OTHER_FORMATS.match(data):
            raise ValueError(
                "this is M4A, AAC, WebM, AMR or WMA. Save it as WAV, FLAC, OGG or MP3."
            )
        if not _START.match(data):
            raise ValueError("this is not a WAV, FLAC, OGG or MP3 file.")
        try:
            with soundfile.SoundFile(io.BytesIO(data)) as file:
                rate = min(file.samplerate, HIGHEST_RATE)
                samples = np.concatenate(list(self._mono(file, rate)))
        except soundfile.SoundFileError:
            raise ValueError("the sound is damaged, cut short or of an unusual codec.") from None
        if not len(samples):
            raise ValueError("the sound is empty.")
        return as_cell(samples, rate)

    def _mono(self, file: Any, rate: int) -> Iterator[Array]:
        """A header's length can be wrong or absent, so what is decoded is counted."""
        import soxr

        if file.samplerate * file.channels > _MOST_SAMPLES_A_SECOND:
            raise PastLimitError(
                "too_large",
                "the sound has more samples a second than the limit of 8 channels at 192 kHz.",
            )
        resampler, seconds = soxr.ResampleStream(file.samplerate, rate, 1), 0.0
        frames = min(_BLOCK_SAMPLES // file.channels, 10 * file.samplerate)
        while len(block := file.read(frames, "float32", always_2d=True)):
            seconds += len(block) / file.samplerate
            self._check(seconds)
            if not (np.abs(block) < 1e12).all():
                raise ValueError("the sound has samples that are no numbers, or absurdly large.")
            mono = block.mean(axis=1)
            yield mono if rate == file.samplerate else resampler.resample_chunk(mono)
        self._seconds_left -= seconds
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)

    def _check(self, seconds: float) -> None:
        if seconds > LIMITS.seconds + 0.2:  # An MP3 is padded.
            limit = f"{LIMITS.seconds:g} seconds (FITSERVE_MAX_AUDIO_SECONDS)"
            raise PastLimitError("too_long", f"the sound is past the limit of {limit}. Cut it.")
        if seconds > self._seconds_left:
            limit = f"{SECONDS_PER_REQUEST:,} seconds"
            raise PastLimitError(
                "too_long", f"the sounds last over {limit} in all. Send fewer at once."
            )


def as_cell(samples: Array, rate: int) -> bytes:
    import soundfile

    peak = float(np.abs(samples).max())
    # Floats may lie past full scale, where whole numbers would be clipped.
    scaled = samples.astype(float) / max(peak, 1)
    bits = 24 if peak < _QUIET else 16
    full = 2 ** (bits - 1)
    whole = np.rint(scaled * full).clip(-full, full - 1).astype(np.int32) << (32 - bits)
    soundfile.write(file := io.BytesIO(), whole, rate, f"PCM_{bits}", format="FLAC")
    return file.getvalue()


def describe_sound(cell: bytes) -> tuple[int, float]:
    """Its rate and its seconds."""
    import soundfile

    with soundfile.SoundFile(io.BytesIO(cell)) as file:
        return file.samplerate, file.frames / file.samplerate


def samples_of(cell: bytes, rate: int) -> Array:
    import soundfile
    import soxr

    samples, stored_rate = soundfile.read(io.BytesIO(cell), dtype="float32")
    found: Array = samples if stored_rate == rate else soxr.resample(samples, stored_rate, rate)
    return found if len(found) else samples[:1]
