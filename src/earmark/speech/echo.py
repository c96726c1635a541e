"""Stereo calls: decide whether each channel holds its own person, and keep echo out of the turns."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from earmark.core.arrays import Floats, Ints, Mask, column_quantiles
from earmark.core.timeline import HOP, drop_short, fill_gaps, widen
from earmark.core.track import Track
from earmark.numerics.plda import unit

LONGEST_DELAY = 80  # frames
FILTER_TAPS, FITTING_FRAMES = 1024, 1000
MIN_COHERENCE = 0.1
ECHO_SPREAD = 9  # frames that reverberation and codecs smear an echo over
DECAY = 0.12  # log power for each frame: the echo of a room that rings for about a second
EXPOSED_FRAMES = 60  # around the far speech, in which near speech may be its echo
MARGIN = 3.0  # near-end speech has at least this many times the power that echo and noise explain
COPY_CORRELATION = 0.3
COPY_OWN_SHARE = 0.05  # of the frames, in which a copy may have sound of its own
COPY_LOG_GAIN = -1.2 * np.log(10)  # 12 dB lost from one channel to the other and back. Echo loses more


@dataclass(frozen=True)
class Leak:
    """The echo path from the far channel into the near one."""

    delay: int
    correlation: float  # of the two channels' onsets, at that delay
    log_gains: Floats  # (band,)

    @classmethod
    def between(cls, near: Track, far: Track) -> Leak:
        return near.remember(("leak", hash(far.level.tobytes())), lambda: cls._measure(near, far))

    @classmethod
    def _measure(cls, near: Track, far: Track) -> Leak:
        heard, said = (track.remember("onsets", partial(_onsets, track)) for track in (near, far))
        correlations = [np.vdot(heard[d:], said[: len(said) - d]) for d in range(min(LONGEST_DELAY, near.frames // 2))]
        delay = int(np.argmax(correlations))
        # The gain is measured where the far side is loudest, since the near channel then holds mostly echo.
        log_gains = _gains_at_peaks(np.roll(far.mel, delay, axis=0), near.mel, 0.05)
        return cls(delay, float(correlations[delay]), log_gains)


def distinct_tracks(channels: Floats) -> list[Track]:
    """Two tracks, each without the other's echo, or one if the channels carry only one signal."""
    if len(channels) != 2:
        return [Track.from_samples(channels.mean(axis=0))]
    tracks = [Track.from_samples(samples) for samples in channels]
    if are_copies(*tracks):
        return [tracks[int(channels.var(axis=1).argmax())]]
    return [cancel_echo(*tracks), cancel_echo(*tracks[::-1])]


def are_copies(left: Track, right: Track) -> bool:
    """Whether the channels carry one signal, be it scaled, inverted, delayed or coded differently."""
    near, far = max((left, right), (right, left), key=lambda pair: Leak.between(*pair).correlation)
    leak = Leak.between(near, far)
    # The gain in the other direction is low if the near side ever speaks, since the far channel lacks those peaks.
    back = _gains_at_peaks(near.mel, np.roll(far.mel, leak.delay, axis=0), 0.005)
    alike = leak.correlation > COPY_CORRELATION and np.median(leak.log_gains + back) > COPY_LOG_GAIN
    # A person may also be quieter than the echo on their channel.
    return bool(alike and _own_sound(near, far).mean() < COPY_OWN_SHARE)


def cancel_echo(near: Track, far: Track) -> Track:
    """Linear echo cancellation: subtract the part of `near` that is a filtered copy of `far`, if there is one."""
    delay = Leak.between(near, far).delay
    lead = np.roll(far.level, delay)
    # The filter is fitted where the far side is loud and the near one is not.
    frames = np.argsort(-uniform_filter1d(2 * lead - near.level, ECHO_SPREAD))[: min(near.frames // 8, FITTING_FRAMES)]
    heard, said = _spectra(near.samples, frames * HOP), _spectra(far.samples, (frames - delay) * HOP)
    power = (np.abs(said) ** 2).sum(axis=0)
    response = (heard * said.conj()).sum(axis=0) / (power + 1e-6 * power.mean() + 1e-12)
    if np.abs(response) ** 2 @ power <= MIN_COHERENCE * (np.abs(heard) ** 2).sum():
        return near
    taps = fft.fftshift(fft.irfft(response)).astype(np.float32)
    echo = np.pad(_convolve(far.samples, taps), (delay * HOP, 0))[FILTER_TAPS // 2 :]
    return Track(near.samples - echo[: len(near.samples)])


def without_echo(near: Track, near_speech: Mask, far: Track, far_speech: Mask) -> Mask:
    """Residual echo suppression: `near_speech`, less what the far voice explains.

    Codecs leave echo that no filter cancels.
    """
    exposed = widen(far_speech | np.roll(far_speech, Leak.between(near, far).delay), EXPOSED_FRAMES)
    return drop_short(near_speech & (_own_sound(near, far) | ~exposed), 10)


def _own_sound(near: Track, far: Track) -> Mask:
    """The frames of `near` that neither its noise nor the echo of `far` explains."""
    leak, power = Leak.between(near, far), np.exp(near.mel)
    # A running maximum on a slope gives each sound a tail that decays.
    slope = DECAY * np.arange(near.frames, dtype=np.float32)[:, None]
    ringing = np.maximum.accumulate(np.roll(far.mel, leak.delay, axis=0) + leak.log_gains + slope) - slope
    echo = maximum_filter1d(np.exp(ringing), ECHO_SPREAD, axis=0)
    noise = column_quantiles(uniform_filter1d(power, 10, axis=0), 0.1)
    unexplained = np.log(power / (echo + 2 * noise.clip(power.mean() * 1e-5)) / MARGIN).clip(0).mean(axis=1)
    return widen(fill_gaps(drop_short(uniform_filter1d(unexplained, 5) > 0.1, 8), 30), 6)


def _spectra(samples: Floats, centres: Ints) -> np.ndarray:
    margin = FILTER_TAPS // 2 + LONGEST_DELAY * HOP
    windows = sliding_window_view(np.pad(samples, margin, "edge"), FILTER_TAPS)[centres + margin - FILTER_TAPS // 2]
    windows *= np.hanning(FILTER_TAPS).astype(np.float32)
    return fft.rfft(windows)


def _convolve(samples: Floats, taps: Floats) -> Floats:
    """Overlap-add convolution. Importing scipy.signal would take longer than this does on a hundred calls."""
    step = 15 * len(taps)
    blocks = np.pad(samples, (0, -len(samples) % step + step)).reshape(-1, step)
    filtered: Floats = fft.irfft(fft.rfft(blocks, step + len(taps)) * fft.rfft(taps, step + len(taps)))
    filtered[1:, : len(taps)] += filtered[:-1, step:]
    return filtered[:, :step].ravel()


def _onsets(track: Track) -> Floats:
    rises = np.diff(track.mel, axis=0).clip(0, 3)
    return unit((rises - rises.mean(axis=0)).ravel()).reshape(rises.shape)


def _gains_at_peaks(source: Floats, copy: Floats, share: float) -> Floats:
    """For each band, the log gain from `source` to `copy` in the `share` of frames where the source is loudest."""
    count = max(round(share * len(source)), 20)
    loudest = np.argpartition(np.ascontiguousarray(source.T), -count).T[-count:]
    gains: Floats = np.median(np.take_along_axis(copy - source, loudest, axis=0), axis=0)
    return gains
