"""A cohort: the voiceprints of many other people, against which a score is normalised."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from earmark.audio.encode import Codec
from earmark.core.arrays import Floats
from earmark.core.errors import InputError
from earmark.core.parallel import in_batches
from earmark.core.progress import Progress, counted
from earmark.core.seams import VoiceModel
from earmark.core.timeline import SAMPLE_RATE
from earmark.core.track import Track
from earmark.numerics.plda import Projection
from earmark.research.simulation.corpus import Session, load_corpus
from earmark.research.simulation.line import telephone_line, through_codec
from earmark.research.simulation.segments import load_segments
from earmark.research.training.calibration import FIRST_GUESS
from earmark.voice.scorer import Scorer

MIN_VOICES, MAX_VOICES = 100, 2000
MIN_SECONDS, MAX_SECONDS = 2, 20
RECORDERS = [Codec("libmp3lame", "mp3", bit_rate) for bit_rate in (8000, 16000)]
RECORDED_SHARE = 0.3  # the share of voices that also go through a recorder's lossy codec


def load_cohort(source: Path) -> list[Session]:
    _require_enough(len(sessions := load_corpus(source)))
    return sessions


def embed_cohort(
    load_voice: Callable[[], VoiceModel],
    sessions: Sequence[Session],
    noises: Sequence[Floats],
    jobs: int | None,
    progress: Progress,
    parts: int = 1,
) -> dict[Session, Floats]:
    """For each session with enough speech, the voiceprints of `parts` equal segments, each through its own line."""
    chosen = sessions[:: -(-len(sessions) // MAX_VOICES)]
    done = in_batches(partial(_embed, load_voice, noises, parts), list(enumerate(chosen)), jobs)
    voiceprints = list(counted(done, "Embedding the cohort", len(chosen), progress))
    cohort = {session: own for session, own in zip(chosen, voiceprints, strict=True) if len(own)}
    _require_enough(len(cohort))
    return cohort


def uncalibrated_scorer(projection: Projection, cohort: Floats) -> Scorer:
    return Scorer(projection, projection(cohort[:: len(cohort) // MAX_VOICES + 1]), FIRST_GUESS)


def _require_enough(sessions: int) -> None:
    if sessions < MIN_VOICES:
        raise InputError(f"a cohort needs {MIN_VOICES} sessions of speech, and there are {sessions}")


def _embed(
    load_voice: Callable[[], VoiceModel], noises: Sequence[Floats], parts: int, batch: Sequence[tuple[int, Session]]
) -> list[Floats]:
    voice, voiceprints = load_voice(), []
    for number, session in batch:
        speech = np.concatenate([np.empty(0, np.float32), *load_segments(session)])[: MAX_SECONDS * SAMPLE_RATE]
        rng, tracks = np.random.default_rng([parts, number]), []
        for part in np.array_split(speech, parts) if len(speech) >= parts * MIN_SECONDS * SAMPLE_RATE else ():
            heard = telephone_line(part, rng, noises)
            if rng.random() < RECORDED_SHARE:
                heard = through_codec(heard, RECORDERS[rng.integers(len(RECORDERS))])
            tracks.append(Track.from_samples(heard))
        voiceprints.append(np.array([voice.voiceprint(track, np.ones(track.frames, bool)) for track in tracks]))
    return voiceprints
