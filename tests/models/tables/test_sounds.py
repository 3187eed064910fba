"""What a sound cell means, and what an augmentation does to it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.augment.params import Augment
from models.augment.sounds import SoundAugmenter
from models.features.mel import band_edges, log_mel
from models.tables.files import LIMITS, PastLimitError
from models.tables.sounds import SoundReader, as_cell, describe_sound, looks_like_sound, samples_of
from tests.support.pictures import cell
from tests.support.sounds import sound_file


def tone(pitch, rate, seconds=0.5):
    return 0.3 * np.sin(2 * np.pi * pitch * np.arange(int(seconds * rate)) / rate)


def pitch_of(samples, rate):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


@pytest.mark.parametrize(
    ("kind", "subtype", "rate", "channels"),
    [
        ("WAV", "PCM_U8", 8_000, 1),
        ("WAV", "ULAW", 8_000, 1),
        ("WAV", "PCM_24", 96_000, 6),
        ("WAV", "FLOAT", 11_025, 2),
        ("FLAC", None, 22_050, 1),
        ("OGG", "VORBIS", 44_100, 2),
        ("OGG", "OPUS", 48_000, 1),
        ("MP3", None, 44_100, 2),
        ("MP3", None, 8_000, 1),
    ],
)
def test_every_format_gives_the_same_sound(kind, subtype, rate, channels):
    content = sound_file(np.tile(tone(1_000, rate)[:, None], channels), rate, kind, subtype)
    text = f"data:audio/x;codecs=y;base64,{cell(content)}"
    assert looks_like_sound(text)
    stored = SoundReader()(text)
    assert describe_sound(stored) == (min(rate, 16_000), pytest.approx(0.5, abs=0.02))
    samples = samples_of(stored, 8_000)
    assert pitch_of(samples, 8_000) == pytest.approx(1_000, abs=5)
    assert samples.std() == pytest.approx(0.3 / 2**0.5, rel=0.06)


@given(st.sampled_from([1e-4, 0.049, 0.05, 0.9, 1, 30_000]), st.integers(1, 900), st.data())
def test_a_cell_reads_as_itself(peak, length, data):
    rate = data.draw(st.sampled_from([999, 8_000, 16_000, 44_100]))
    samples = np.random.default_rng(length).uniform(-peak, peak, length + rate // 8_000)
    stored = SoundReader()(sound_file(samples, rate, subtype="FLOAT"))
    assert SoundReader()(stored) == stored
    assert samples_of(stored, 8_000).any()


def test_what_is_no_sound_is_named():
    flac = sound_file(np.random.default_rng(0).uniform(-1, 1, 20_000), kind="FLAC")
    for content, cause in (
        (b"plain text", "not a WAV"),
        (b"\0\0\0\x20ftypM4A ", "M4A"),
        (flac[: len(flac) // 2], "cut short"),
        (b"RIFF\0\0\0\0WAVEjunk", "damaged"),
        (sound_file(np.zeros(0)), "empty"),
        (sound_file(np.array([0, np.nan]), subtype="FLOAT"), "no numbers"),
        (None, "a sound is needed"),
    ):
        with pytest.raises(ValueError, match=cause):
            SoundReader()(content)
    assert not looks_like_sound("//uploads/" + "folder/" * 20)


def test_length_is_limited_for_a_file_and_for_a_request(monkeypatch):
    monkeypatch.setattr(LIMITS, "seconds", 2)
    with pytest.raises(PastLimitError, match="FITSERVE_MAX_AUDIO_SECONDS"):
        SoundReader()(sound_file(np.zeros(24_000), kind="FLAC"))
    read, second = SoundReader(2.5), sound_file(np.zeros(8_000))
    assert read(second) == read(second)
    with pytest.raises(PastLimitError, match="in all"):
        read(second)


@pytest.mark.parametrize("rate", [8_000, 11_025, 16_000])
def test_a_tone_lights_its_own_band_at_any_volume(rate):
    samples = tone(band_edges(rate)[21], rate).astype(np.float32)
    (frames, level), (quiet, lower) = log_mel(samples, rate), log_mel(samples / 10, rate)
    assert len(frames) == pytest.approx(51, abs=1)
    assert set(frames[2:-2].argmax(axis=1)) == {20}
    np.testing.assert_allclose(quiet, frames, atol=1e-3)
    assert (level - lower).item() == pytest.approx(2, abs=0.01)


def variants(samples, backgrounds=(), **augment):
    change = SoundAugmenter(Augment(**augment), 8_000, backgrounds, np.random.default_rng(0))
    return [change(samples) for _ in range(40)]


def test_each_augmentation_keeps_to_what_was_asked():
    samples = tone(1_000, 8_000).astype(np.float32)
    assert all((x == samples).all() for x in variants(samples))
    gains = [20 * np.log10(x.std() / samples.std()) for x in variants(samples, gain=12)]
    assert -12 <= min(gains) < -8 < 8 < max(gains) <= 12
    noises = [(x - samples).std() / samples.std() for x in variants(samples, noise=0.4)]
    assert min(noises) == 0
    assert 0.3 < max(noises) <= 0.4
    pitches = [pitch_of(x, 8_000) for x in variants(samples, speed=0.2)]
    assert 795 < min(pitches) < 900 < 1_100 < max(pitches) < 1_205
    starts = [np.flatnonzero(x)[0] for x in variants(samples, shift=0.25)]
    assert 500 < max(starts) <= 1_001
    hum = as_cell(tone(100, 16_000), 16_000)
    added = [x - samples for x in variants(samples, [hum])]
    assert sum(abs(pitch_of(x, 8_000) - 100) < 3 for x in added) > 15
    low = tone(60, 8_000).astype(np.float32)
    assert np.median([x.std() for x in variants(low, microphone=1)]) < low.std() / 2
