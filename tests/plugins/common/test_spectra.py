import librosa
import numpy as np

from streamrec_plugins.common.spectra import (
    BLOCK_FRAMES,
    frames_of,
    hann,
    magnitudes,
    normalise_volume,
    power_blocks,
)


def test_frames_overlap_and_a_partial_one_is_left_out():
    assert frames_of(np.arange(7), 4, 2).tolist() == [[0, 1, 2, 3], [2, 3, 4, 5]]


def test_a_tone_peaks_in_its_bin():
    tone = np.sin(2 * np.pi * 20 * np.arange(2048) / 256).astype(np.float32)
    assert set(magnitudes(tone, hann(256), 64).argmax(axis=1)) == {20}


def test_magnitudes_match_librosas_across_blocks():
    samples = np.random.default_rng(0).normal(size=64 * (2 * BLOCK_FRAMES + 9)).astype(np.float32)
    expected = librosa.stft(samples, n_fft=256, hop_length=64, window=hann(256), center=False)
    found = magnitudes(samples, hann(256), 64)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, abs(expected).T, atol=1e-4)


def test_powers_are_the_lowest_bins_squared_and_volume_is_normalised_away():
    samples = np.random.default_rng(0).normal(size=4096).astype(np.float32)
    [power] = power_blocks(normalise_volume(100 * samples), hann(256), 64, bins=10)
    expected = magnitudes(samples / samples.std(), hann(256), 64)[:, :10] ** 2
    np.testing.assert_allclose(power, expected, rtol=1e-3, atol=1e-3)
