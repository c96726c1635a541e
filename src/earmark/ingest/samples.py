"""Recordings of one known voice, checked and made into samples."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from earmark.archive import voices
from earmark.archive.records import Sample
from earmark.archive.store import Store
from earmark.audio.decode import read_chunks
from earmark.audio.encode import FULL_SCALE, sample_track
from earmark.audio.source import Source
from earmark.core.arrays import Floats, Ints
from earmark.core.errors import InputError
from earmark.core.options import DiarizerName
from earmark.core.parallel import in_parallel, on_one_thread
from earmark.core.progress import Progress, counted
from earmark.core.results import Analysis, Layout
from earmark.core.timeline import FRAME_RATE, HOP, mask_from_runs, runs, to_frames
from earmark.diarization.pipeline import side_tracks
from earmark.systems.choice import System

MIN_SECONDS, MAX_SECONDS = 3, 180
# A sample is meant to hold one voice, so it is refused only if a second is likely and says more than a word.
MAX_DOUBT = 2.0  # of the measure `too_many`: odds of three to one
MIN_SECOND_SECONDS, MIN_SECOND_SHARE = 1.5, 0.05


def read_samples(
    sources: Sequence[Source], system: System, side: str | None, jobs: int | None, progress: Progress
) -> list[Sample]:
    """`side` picks a voice, by the letter that `diarize` gives it, in a recording that has several."""
    samples = in_parallel(
        partial(_read_sample, system, side and side.upper()), [s.require_file() for s in sources], jobs
    )
    return list(counted(samples, "Reading samples", len(sources), progress))


def refresh_samples(store: Store, system: System) -> None:
    """After a change of model, the enrolled voices get new voiceprints too."""
    for name in voices.names_with_stale_samples(store):
        with on_one_thread(), store.changing():
            voices.add_samples(store, name, [embedded(system, old.audio) for old in voices.samples_of(store, name)])


def embedded(system: System, audio: Ints) -> Sample:
    track, voice = sample_track(audio), system.pipeline().voice
    # Every call is compared with a sample, so its error would count in every score.
    return Sample(audio, voice.voiceprint(track, np.ones(track.frames, bool), thorough=True).astype(np.float32))


def _read_sample(system: System, side: str | None, source: Source) -> Sample:
    with source.opened() as files:
        channels, path = next(read_chunks(source, files)), source.path
    # The papers' diarizers would find two voices in any sample.
    counting = system if system.counts_voices else replace(system, diarizer=DiarizerName.BUILTIN)
    analysis = replace((system if side else counting).pipeline(), voiceprints=False).analyse(channels)
    if not side and analysis.layout is Layout.MONO and analysis.measures.get("too_many", 0) > MAX_DOUBT:
        spoken = mask_from_runs([span for own in analysis.sides for span in own.spans], to_frames(analysis.seconds))
        analysis = replace(analysis, sides=(replace(analysis.sides[0], spans=runs(spoken)),))
    speech: Floats = np.empty((0, HOP))
    if analysis.sides:
        track, frames = side_tracks(channels, analysis)[_choose_side(analysis, side, path)]
        speech = track.samples.reshape(-1, HOP)[frames][: MAX_SECONDS * FRAME_RATE]
    if len(speech) < MIN_SECONDS * FRAME_RATE:
        had = f"{len(speech) // 10 / 10:.1f} s" if len(speech) else "under a second"
        raise InputError(
            f"{path} has {had} of speech{f' on side {side}' if side else ''}, and {MIN_SECONDS} s is needed"
        )
    return embedded(system, np.rint(speech.ravel() * FULL_SCALE).clip(-32768, 32767).astype(np.int16))


def _choose_side(analysis: Analysis, side: str | None, path: str) -> int:
    sides, seconds = analysis.sides_by_label(), [side.seconds for side in analysis.sides]
    if side:
        if side not in sides:
            raise InputError(f"{path} has no side {side}, only {' and '.join(sides)}")
        return list(sides).index(side)
    if sum(talk >= max(MIN_SECOND_SECONDS, MIN_SECOND_SHARE * sum(seconds)) for talk in seconds) > 1:
        heard = "; ".join(
            f"{label} speaks for {own.seconds:.0f} s, longest at {own.longest_turns(1)[0][0]:.0f} s"
            for label, own in sides.items()
        )
        count = "two" if len(sides) == 2 else len(sides)
        raise InputError(
            f"{path} has {count} voices ({heard})", hint=f"pick one with --side {' or --side '.join(sides)}"
        )
    return int(np.argmax(seconds))
