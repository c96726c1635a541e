"""Training examples: segments of one voice through one simulated line, kept on disk in shards."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.timeline import SAMPLE_RATE
from earmark.core.track import Track
from earmark.research.simulation.decoded import DecodedSession
from earmark.research.simulation.line import at_speed, telephone_line

MAX_SPEAKER_SECONDS = 600  # so that a few talkative speakers do not shape the model
SHORTEST, LONGEST = 4.0, 16.0  # seconds in an example
MIN_EXAMPLES = 6
MAX_SESSIONS = 200
SESSION_SPEEDS = (1, 0.9, 1.1)  # the T-norm and Z-norm cohorts prefer the first
SESSION_SECONDS = 30
MIN_SESSIONS = 4
LEVEL_SPREAD = 0.8  # log power: the two sides of a call are not equally loud


@dataclass(frozen=True)
class Shard:
    """All the examples of a few speakers."""

    mels: list[Floats]
    voices: Ints  # for each example; a speaker at another speed counts as another voice

    def save(self, path: Path) -> None:
        mel = np.concatenate(self.mels, dtype=np.float16)
        np.savez(path, mel=mel, lengths=[len(example) for example in self.mels], voices=self.voices)

    @classmethod
    def load(cls, path: Path) -> Shard:
        with np.load(path) as stored:
            return cls(np.split(stored["mel"].astype(np.float32), stored["lengths"].cumsum()[:-1]), stored["voices"])

    @staticmethod
    def load_voices(path: Path) -> Ints:
        with np.load(path) as stored:
            voices: Ints = stored["voices"]
        return voices


def make_shard(
    speakers: Sequence[Sequence[DecodedSession]],
    speeds: Sequence[float],
    most: int,
    noises: Sequence[Floats],
    seed: Sequence[int],
) -> Shard:
    """Up to `most` examples of each speaker at each speed."""
    rng = np.random.default_rng(seed)
    mels, voices = [], []
    for number, sessions in enumerate(speakers):
        for variant, speed in enumerate(speeds):
            for track in examples_of(sessions, speed, most, noises, rng):
                mels.append(track.mel + np.float32(rng.normal(-LEVEL_SPREAD / 2, LEVEL_SPREAD)))
                voices.append(number * len(speeds) + variant)
    return Shard(mels, np.array(voices))


def make_session_shard(
    speakers: Sequence[Sequence[DecodedSession]], most: int, noises: Sequence[Floats], seed: Sequence[int]
) -> Shard:
    """Up to `most` sessions of each speaker at each speed, as long as a side of a call and with a pause.

    A speaker with little speech says the same words in every session, so that only the line varies between them.
    """
    rng = np.random.default_rng(seed)
    mels, voices = [], []
    for number, sessions in enumerate(speakers):
        speech = _all_speech(sessions)
        length = min(len(speech), SESSION_SECONDS * SAMPLE_RATE)
        for variant, speed in enumerate(SESSION_SPEEDS):
            for start in rng.integers(
                len(speech) - length + 1, size=np.clip(len(speech) // length, MIN_SESSIONS, most)
            ):
                said = np.pad(at_speed(speech[start : start + length], speed), (0, length // 6))
                mels.append(Track.from_samples(telephone_line(said, rng, noises)).mel)
                voices.append(number * len(SESSION_SPEEDS) + variant)
    return Shard(mels, np.array(voices))


def examples_of(
    sessions: Sequence[DecodedSession], speed: float, most: int, noises: Sequence[Floats], rng: np.random.Generator
) -> list[Track]:
    """Segments of one speaker, each through a line of its own."""
    segments = _segments(_all_speech(sessions), most, rng)
    return [Track.from_samples(telephone_line(at_speed(part, speed), rng, noises)) for part in segments]


def _all_speech(sessions: Sequence[DecodedSession]) -> Floats:
    chosen = sessions[:: -(-len(sessions) // MAX_SESSIONS)]
    return np.concatenate([segment for one in chosen for segment in one.segments(0, MAX_SPEAKER_SECONDS / len(chosen))])


def _segments(speech: Floats, most: int, rng: np.random.Generator) -> list[Floats]:
    """Segments that are spread evenly, so that two of them share words only if the speech is too short."""
    seconds = len(speech) / SAMPLE_RATE
    count = int(np.clip(seconds / 10, MIN_EXAMPLES, most))
    length = round(np.clip(seconds / count, SHORTEST, LONGEST) * SAMPLE_RATE)
    starts = rng.integers(len(speech)) + np.arange(count) * (len(speech) // count)
    return [speech.take(np.arange(start, start + length), mode="wrap") for start in starts]
