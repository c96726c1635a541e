import kaldi_native_fbank as kaldi
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.stats import norm

from earmark.audio.features import cepstra, warp, with_deltas
from earmark.audio.fingerprint import MIN_AGREEMENT, agreement
from earmark.core.arrays import column_quantiles
from earmark.core.filterbank import Filterbank, log_mel


def by_kaldi(options, computer, samples, rate, bands):
    options.frame_opts.dither, options.frame_opts.snip_edges, options.frame_opts.samp_freq = 0, False, rate
    options.mel_opts.num_bins = bands
    online = computer(options)
    online.accept_waveform(rate, samples)
    online.input_finished()
    return np.array([online.get_frame(frame) for frame in range(online.num_frames_ready)])


@pytest.mark.parametrize(("rate", "bands"), [(16000, 80), (8000, 32)])
def test_filterbanks_match_kaldi(rate, bands):
    samples = np.random.default_rng(0).normal(0.01, 0.1, 11 * rate).astype(np.float32)
    expected = by_kaldi(kaldi.FbankOptions(), kaldi.OnlineFbank, samples, rate, bands)
    np.testing.assert_allclose(log_mel(samples, bands, rate), expected, atol=5e-3)


def test_chosen_frames_under_wespeakers_window_match_kaldi():
    samples, options = np.random.default_rng(0).normal(0.01, 0.1, 16000).astype(np.float32), kaldi.FbankOptions()
    options.frame_opts.window_type, frames = "hamming", np.array([99, 0, 41, 42])
    expected = by_kaldi(options, kaldi.OnlineFbank, samples, 16000, 80)[frames]
    np.testing.assert_allclose(Filterbank(samples, 80, 16000, hamming=True)[frames], expected, atol=5e-3)


def test_mfccs_match_kaldi():
    samples = np.random.default_rng(0).normal(0, 0.1, 8000).astype(np.float32)
    options = kaldi.MfccOptions()
    options.num_ceps, options.use_energy, options.cepstral_lifter = 19, False, 0
    expected = by_kaldi(options, kaldi.OnlineMfcc, samples, 8000, 32)
    np.testing.assert_allclose(cepstra(log_mel(samples), 19), expected, atol=2e-3)


def test_deltas_are_least_squares_slopes():
    features = np.random.default_rng(0).normal(size=(9, 3))
    slopes = [np.polyfit(range(5), features[at - 2 : at + 3], 1)[0] for at in range(2, 7)]
    np.testing.assert_allclose(with_deltas(features)[2:7], np.hstack([features[2:7], slopes]))


@given(st.integers(1, 40), st.integers(1, 15))
@example(700, 300)
def test_warping_matches_brute_force(frames, window):
    features = np.random.default_rng(frames).normal(size=(frames, 2))
    width = min(window, frames)
    starts = np.clip(np.arange(frames) - width // 2, 0, frames - width)
    ranks = np.array(
        [(features[start : start + width] < own).sum(axis=0) for start, own in zip(starts, features, strict=True)]
    )
    np.testing.assert_allclose(warp(features, window), norm.ppf((ranks + 0.5) / width), atol=1e-6)


@pytest.mark.parametrize("shift", [0, 17, -60, 61])
def test_fingerprints_agree_as_their_signs_correlate_at_the_best_lag(shift):
    rng = np.random.default_rng(abs(shift))
    one = rng.random((2, 150, 16)) < 0.5
    other = np.roll(one, shift, axis=1) ^ (rng.random(one.shape) < np.array([0.1, 0.3])[:, None, None])
    steps = np.arange(150)
    overlaps = {lag: steps[(steps + lag >= 0) & (steps + lag < 150)] for lag in range(-60, 61)}
    same = [[(a[own] == b[own + lag]).mean() for lag, own in overlaps.items()] for a, b in zip(one, other, strict=True)]
    found = agreement(np.packbits(one).tobytes(), np.packbits(other).tobytes())
    assert found == pytest.approx(2 * min(map(max, same)) - 1)
    assert (found > MIN_AGREEMENT) == (abs(shift) <= 60)


@pytest.mark.parametrize("rows", [1, 2, 21, 500])
def test_column_quantiles_are_numpys(rows):
    values = np.random.default_rng(rows).normal(size=(rows, 5)).astype(np.float32)
    for share in (0, 0.05, 0.95, 1):
        assert column_quantiles(values, share) == pytest.approx(np.quantile(values, share, axis=0), abs=1e-5)
