"""Change a sound's speed, place, noise, microphone and gain, in that order."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.fft import irfft, rfft

from models.arrays import Array
from models.augment.params import Augment
from models.tables.sounds import samples_of

_USUAL_BACKGROUND = 0.5
#: The shares of sounds that get no noise, and no poor microphone.
_NOISELESS_SHARE, _CLEAN_MICROPHONE_SHARE = 0.25, 0.25
#: Where a microphone's response is given, as shares of the Nyquist frequency.
_FREQUENCIES = np.geomspace(0.005, 1, 64)
_NOISE_SECONDS, _BACKGROUNDS_DECODED = 15, 64


def _rms(samples: Array) -> float:
    return float(np.sqrt(samples @ samples / len(samples)))


def _filtered(samples: Array, gains: Array, at: Array) -> Array:
    """`gains` are amplitudes `at` some shares of the Nyquist frequency."""
    spectrum = rfft(samples, 1 << (len(samples) + 63).bit_length())
    spectrum *= np.interp(np.linspace(0, 1, len(spectrum)), at, gains).astype(np.float32)
    return np.asarray(irfft(spectrum)[: len(samples)])


class SoundAugmenter:
    def __init__(
        self, augment: Augment, rate: int, backgrounds: Sequence[bytes], random: np.random.Generator
    ) -> None:
        self._augment, self._rate, self._random = augment, rate, random
        self._most_noise = augment.noise or _USUAL_BACKGROUND * bool(backgrounds)
        self._backgrounds = backgrounds
        self._decoded = lru_cache(_BACKGROUNDS_DECODED)(lambda i: samples_of(backgrounds[i], rate))
        white = random.standard_normal(
            _NOISE_SECONDS * rate * bool(self._most_noise) + 1, np.float32
        )
        at = np.geomspace(0.01, 1, 30)
        #: White, pink and brown.
        self._noises = [white, _filtered(white, at**-0.5, at), _filtered(white, 1 / at, at)]

    def __call__(self, samples: Array) -> Array:
        augment, uniform = self._augment, self._random.uniform
        if augment.speed:
            step = 1 + augment.speed * uniform(-1, 1)
            places = np.arange(0, len(samples), step)
            samples = np.interp(places, np.arange(len(samples)), samples).astype(np.float32)
        level = _rms(samples)
        if by := int(augment.shift * len(samples) * uniform(-1, 1)):
            # Later after silence, or earlier with its start cut off.
            samples = np.pad(samples, (by, 0)) if by > 0 else np.pad(samples[-by // 2 :], (0, -by))
        if self._most_noise and uniform() > _NOISELESS_SHARE:
            noise = self._noise(len(samples))
            samples = samples + noise * (uniform(0, self._most_noise) * level / (_rms(noise) or 1))
        if augment.microphone and uniform() > _CLEAN_MICROPHONE_SHARE:
            samples = self._through_microphone(samples, augment.microphone)
        return np.asarray(samples * 10 ** (augment.gain * uniform(-1, 1) / 20), np.float32)

    def _noise(self, length: int) -> Array:
        random = self._random
        if self._backgrounds and random.random() < 0.75:
            source = self._decoded(int(random.integers(len(self._backgrounds))))
        else:
            source = self._noises[random.choice([0, 0, 1, 2])]
        start = random.integers(max(len(source) - length, 1))
        return np.resize(source[start : start + length], length)

    def _through_microphone(self, samples: Array, severity: float) -> Array:
        """At its poorest it passes 400 to 2,500 Hz, give or take 15 dB, and clips half the peak."""
        uniform, highest = self._random.uniform, self._rate / 2
        frequencies = highest * _FREQUENCIES
        bumps = np.interp(np.arange(64), np.linspace(0, 63, 12), uniform(-15, 15, 12))
        low = 400 * severity * uniform()
        high = highest * 2 * (2_500 / highest / 2) ** (severity * uniform())
        band = ((1 + (low / frequencies) ** 4) * (1 + (frequencies / high) ** 8)) ** -0.5
        samples = _filtered(samples, band * 10 ** (severity * bumps / 20), _FREQUENCIES)
        limit = np.abs(samples).max() * (1 - severity * uniform() / 2)
        return np.asarray(samples.clip(-limit, limit))
