"""Training the speech detector on simulated calls, with sounds mixed in that are not speech."""

from collections.abc import Iterable, Sequence

import numpy as np

from earmark.core.arrays import Floats, Mask
from earmark.core.progress import Progress, counted
from earmark.core.timeline import SAMPLE_RATE, speech_from_turns
from earmark.core.track import Track
from earmark.research.simulation.calls import CallPlan
from earmark.research.simulation.line import background, telephone_line
from earmark.research.simulation.segments import faded
from earmark.speech.perceptron import SmallSpeechDetector, speech_features

FRAME_SHARE = 0.1  # neighbouring frames are nearly alike
LAYERS = (96, 48)
EPOCHS = 12


def labelled_frames(plan: CallPlan, noises: Sequence[Floats]) -> tuple[Floats, Mask]:
    """Features and truth from a summed call, from one of its channels, and from a line with nobody on it."""
    rng = np.random.default_rng([plan.seed, 1])
    call = plan.perform(noises)
    first = [turn for turn in call.turns if turn.speaker == plan.sides[0].speech.speaker]
    length = int(rng.uniform(2, 12) * SAMPLE_RATE)
    empty = telephone_line(background(length, rng, noises) * rng.uniform(0, 0.05) + _events(length, rng, noises), rng)
    features, labels = [], []
    for samples, turns in ((call.summed[0], call.turns), (call.channels[0], first), (empty, [])):
        if turns:
            samples = samples + _events(len(samples), rng, noises) * samples.std() * 10 ** rng.uniform(-1.5, 0)
        track = Track.from_samples(samples)
        frames = np.flatnonzero(rng.random(track.frames) < FRAME_SHARE)
        features.append(speech_features(track.mel, frames))
        labels.append(speech_from_turns(turns, track.frames)[frames])
    return np.concatenate(features), np.concatenate(labels)


def fit_speech_detector(examples: Iterable[tuple[Floats, Mask]], seed: int, progress: Progress) -> SmallSpeechDetector:
    from sklearn.neural_network import MLPClassifier  # slow to import, and only training needs it

    features, labels = map(np.concatenate, zip(*examples, strict=True))
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-3
    features -= mean
    features /= deviation
    network = MLPClassifier(
        LAYERS, batch_size=256, learning_rate_init=2e-3, alpha=1e-3, random_state=np.random.RandomState(seed)
    )
    for _ in counted(range(EPOCHS), "Training the speech detector", EPOCHS, progress):
        network.partial_fit(features, labels, classes=[False, True])
    first = network.coefs_[0] / deviation[:, None]
    return SmallSpeechDetector(
        (first, *network.coefs_[1:]), (network.intercepts_[0] - mean @ first, *network.intercepts_[1:])
    )


def _events(length: int, rng: np.random.Generator, noises: Sequence[Floats]) -> Floats:
    """Beeps, ringing, knocks and rustles at random times, with about unit power while they last."""
    events = np.zeros(length, np.float32)
    for _ in range(1 + rng.poisson(length / SAMPLE_RATE * rng.uniform(0, 0.3))):
        start = int(rng.integers(length - SAMPLE_RATE // 2))
        time = np.arange(min(int(rng.uniform(0.1, 3) * SAMPLE_RATE), length - start)) / SAMPLE_RATE
        if (kind := rng.random()) < 0.3:
            sound = np.sin(
                2 * np.pi * rng.uniform(300, 1700) * np.outer([1, rng.choice([1, 1.09, 1.26, 1.7])], time)
            ).sum(0)
        elif kind < 0.65:
            sound = 2 * background(len(time), rng, noises) * np.exp(-time / rng.uniform(0.005, 0.1))
        else:
            sound = background(len(time), rng, noises) * np.hanning(len(time)) ** rng.uniform(0, 1)
        events[start : start + len(time)] += faded(sound) * rng.uniform(0.3, 1)
    return events
