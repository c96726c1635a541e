"""Training the speech detector on simulated calls, with sounds mixed in that are not speech."""

from collections.abc import Iterable, Sequence

import numpy as np

from earmark.core.arrays import Floats, Mask
from earmark.core.progress import Progress
from earmark.core.timeline import SAMPLE_RATE, speech_from_turns
from earmark.core.track import Track
from earmark.numerics.perceptron import fit_perceptron
from earmark.research.simulation.calls import CallPlan
from earmark.research.simulation.line import background, telephone_line
from earmark.research.simulation.rough import random_events
from earmark.speech.perceptron import SmallSpeechDetector, speech_features

FRAME_SHARE = 0.1  # neighbouring frames are nearly alike
LAYERS = (96, 48)
EPOCHS = 12
STAGE = "Training the speech detector"


def labelled_frames(plan: CallPlan, noises: Sequence[Floats]) -> tuple[Floats, Mask]:
    """Features and truth from a summed call, from one of its channels, and from a line with nobody on it."""
    rng = np.random.default_rng([plan.seed, 1])
    call = plan.perform(noises)
    first = [turn for turn in call.turns if turn.speaker == plan.sides[0].speech.speaker]
    length = int(rng.uniform(2, 12) * SAMPLE_RATE)
    empty = telephone_line(
        background(length, rng, noises) * rng.uniform(0, 0.05) + random_events(length, rng, noises), rng
    )
    features, labels = [], []
    for samples, turns in ((call.summed[0], call.turns), (call.channels[0], first), (empty, [])):
        if turns:
            samples = samples + random_events(len(samples), rng, noises) * samples.std() * 10 ** rng.uniform(-1.5, 0)
        track = Track.from_samples(samples)
        frames = np.flatnonzero(rng.random(track.frames) < FRAME_SHARE)
        features.append(speech_features(track.mel, frames))
        labels.append(speech_from_turns(turns, track.frames)[frames])
    return np.concatenate(features), np.concatenate(labels)


def fit_speech_detector(examples: Iterable[tuple[Floats, Mask]], seed: int, progress: Progress) -> SmallSpeechDetector:
    features, labels = map(np.concatenate, zip(*examples, strict=True))
    progress(STAGE, 0, 1)
    fitted = fit_perceptron(features, labels, LAYERS, EPOCHS, seed)
    progress(STAGE, 1, 1)
    return SmallSpeechDetector(fitted.weights, fitted.biases)
