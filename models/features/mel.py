"""Log-mel frames: how loud each band of pitch is in each hundredth of a second.

Versions were trained on these, so the method must never change.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from models.arrays import Array

BANDS, FRAMES_A_SECOND = 40, 100
_WINDOW_SECONDS, _LOWEST_PITCH, _LOWEST_RATE = 0.032, 40, 4_000
#: What is so much weaker than a sound's loudest band counts as silence.
_FLOOR = 1e-5
_FRAMES_AT_ONCE = 4_096


def common_rate(rates: Sequence[int]) -> int:
    """Nearly the lowest. Pitches that only some recordings hold would tell those apart."""
    return max(int(np.quantile(rates, 0.05, method="lower")), _LOWEST_RATE)


def band_edges(rate: int) -> Array:
    """In hertz. Band i rises from edge i, and ends at edge i + 2."""
    return np.asarray(np.geomspace(700 + _LOWEST_PITCH, 700 + 0.475 * rate, BANDS + 2) - 700)


@lru_cache(maxsize=8)
def _window_and_bands(rate: int) -> tuple[Array, Array]:
    size, edges = 2 * round(_WINDOW_SECONDS * rate / 2), band_edges(rate)
    pitches, window = np.fft.rfftfreq(size, 1 / rate), np.hanning(size)
    bands = [np.interp(pitches, edges[i : i + 3], [0, 1, 0]) for i in range(BANDS)]
    return (window / window.sum()).astype(np.float32), np.array(bands, np.float32).T


def band_powers(samples: Array, rate: int) -> Array:
    """From (..., samples) to (..., frames, bands)."""
    from scipy.fft import rfft  # Three times as fast as NumPy's, and imported on first need.

    (window, bands), hop = _window_and_bands(rate), round(rate / FRAMES_A_SECOND)
    padded = np.pad(samples, [(0, 0)] * (samples.ndim - 1) + [(len(window) // 2,) * 2])
    frames, parts = sliding_window_view(padded, len(window), axis=-1)[..., ::hop, :], []
    for start in range(0, frames.shape[-2], _FRAMES_AT_ONCE):
        spectra = rfft(frames[..., start : start + _FRAMES_AT_ONCE, :] * window)
        parts.append((spectra.real**2 + spectra.imag**2) @ bands)
    return np.concatenate(parts, axis=-2)


def log_mel(samples: Array, rate: int) -> tuple[Array, Array]:
    """Frames from 0 for silence to 1 for the loudest band, and that band's level in bels."""
    powers = band_powers(samples, rate)
    peak = powers.max(axis=(-2, -1), keepdims=True) + np.float32(1e-12)
    return np.log1p(powers / (peak * _FLOOR)) / np.float32(-np.log(_FLOOR)), np.log10(peak)
