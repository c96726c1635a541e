"""The two-wire paper's experiments: every detector, under every condition and norm, on the same trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from itertools import product
from operator import attrgetter, itemgetter
from pathlib import Path

import numpy as np

from earmark.audio.decode import load_audio
from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.detector import CallCepstra, EnrolmentSession, SearchedCalls, Target
from earmark.core.errors import InputError
from earmark.core.options import DetectorName, DiarizerName, Norm
from earmark.core.progress import Progress
from earmark.core.results import Analysis, Side
from earmark.core.seams import VoiceModel
from earmark.core.timeline import FRAME_RATE, Seconds, Turn, activity_from_turns, fill_gaps, runs, widen
from earmark.core.track import Track
from earmark.detectors.paper.front_end import energy_speech, speech_cepstra
from earmark.detectors.table import DETECTORS, DetectorSetup
from earmark.detectors.voiceprints import to_rows
from earmark.research.metrics.detection import measure_detection
from earmark.research.metrics.outcome import is_known
from earmark.speech.echo import distinct_tracks
from earmark.systems.choice import System

ENROLMENT_SECONDS = 30
BASELINES = DetectorName.GMM, DetectorName.ISIS, DetectorName.SVM


class Condition(StrEnum):
    FOUR_WIRE = "4w"
    TWO_WIRE = "2w"
    SEGMENTED = "2w+seg"
    CONCATENATED = "concatenated"


# Each call is tested five times: each channel alone, and then once under each other condition.
TESTS = Condition.FOUR_WIRE, Condition.FOUR_WIRE, Condition.TWO_WIRE, Condition.SEGMENTED, Condition.CONCATENATED
SUMMED = TESTS.index(Condition.TWO_WIRE)


@dataclass(frozen=True)
class PreparedTest:
    """One call under one condition, for both kinds of detector."""

    analysis: Analysis
    cepstra: CallCepstra


@dataclass(frozen=True)
class PreparedCall:
    speakers: tuple[str, ...]  # by channel, like the next two
    seconds: tuple[Seconds, ...]
    sessions: tuple[str, ...]
    tests: list[PreparedTest]  # in the order of TESTS


@dataclass(frozen=True)
class Result:
    enrolments: int  # sessions for each target
    condition: Condition
    detector: DetectorName
    norm: Norm
    voices: int
    targets: int  # trials
    eer: float
    min_dcf: float


def prepare_call(system: System, call: tuple[Path, list[Turn]]) -> PreparedCall:
    """A stereo call under each condition. The paper's own diarizer segments the summed call."""
    (path, turns), pipeline = call, replace(system, diarizer=DiarizerName.SOM).pipeline()
    channels = load_audio(path)
    if len(tracks := distinct_tracks(channels)) != 2 or len({turn.speaker for turn in turns}) != 2:
        raise InputError(f"the two-wire experiments need two speakers with a channel each, which {path} does not have")
    names, activity = sorted({turn.speaker for turn in turns}), activity_from_turns(turns, tracks[0].frames)
    lead = tracks[0].level - tracks[1].level
    order = (0, 1) if lead @ activity[0] / activity[0].sum() > lead @ activity[1] / activity[1].sum() else (1, 0)
    summed = Track.from_samples(channels.sum(axis=0))
    speech = _speech(summed)
    split = pipeline.diarizer.split(summed, speech)
    halves = [half if half.sum() >= FRAME_RATE else speech for half in split.activity]
    # Each side keeps the level that it has in the sum.
    joined = np.concatenate(
        [t.samples * (raw.std() / t.samples.std()) for t, raw in zip(tracks, channels, strict=True)]
    )
    assert pipeline.voice
    tests = [
        *(_prepare_test(pipeline.voice, track, by_side=True) for track in tracks),
        _prepare_test(pipeline.voice, summed, by_side=False),
        _prepare_test(pipeline.voice, summed, halves, by_side=True),
        _prepare_test(pipeline.voice, Track.from_samples(joined), by_side=False),
    ]
    seconds = tuple(activity[n].sum() / FRAME_RATE for n in order)
    return PreparedCall(tuple(names[n] for n in order), seconds, (), tests)


def run_trials(
    system: System, calls: Sequence[PreparedCall], unknown: str, jobs: int | None, progress: Progress
) -> tuple[list[Result], dict[str, tuple[Floats, Floats]]]:
    """The results, and the baselines' scores for a DET plot."""
    speakers, sessions, seconds = (
        np.array([value for call in calls for value in getattr(call, name)])
        for name in ("speakers", "sessions", "seconds")
    )
    enrolled = _choose_enrolments(speakers, sessions, seconds, unknown)
    targets = [_to_target(speakers[sides[0]], calls, sides) for sides in enrolled]
    setup = DetectorSetup(targets, system.scorer(), lambda: system.trained().two_wire, jobs, progress)
    detectors = {(name, norm): make(setup, norm) for norm in Norm for name, make in DETECTORS.items()}
    tests = [test for call in calls for test in call.tests]
    rows = to_rows([(n, test.analysis, (2 * n, 2 * n + 1)) for n, test in enumerate(tests)], setup.scorer)
    searched = SearchedCalls(rows, lambda numbers: [partial(attrgetter("cepstra"), tests[n]) for n in numbers])

    same = np.array([speakers == speakers[sides[0]] for sides in enrolled]).T  # (side, voice)
    fair = ~(same & np.array([np.isin(sessions, sessions[sides]) for sides in enrolled]).T)
    # A call that a target was enrolled from is no fair trial for it, since `svm-summed` trains on that whole call.
    fair &= ~np.array([np.isin(np.arange(len(speakers)) // 2, sides // 2) for sides in enrolled]).T
    counts, results, curves = np.array(list(map(len, enrolled))), [], {}
    for (name, norm), detector in detectors.items():
        scores = np.array([own.scores for own in detector.score(searched)]).T.reshape(len(calls), len(TESTS), -1)
        for count, condition in product(sorted(set(counts.tolist())), Condition):
            own = scores[:, [test is condition for test in TESTS]].reshape(-1, len(targets))
            split = _split_trials(own, same, fair & (counts == count), condition)
            found, voices = measure_detection(*split), int((counts == count).sum())
            results.append(Result(count, condition, name, norm, voices, found.targets, found.eer, found.min_dcf))
            if (norm, count) == (Norm.TZ, 1) and name in BASELINES and condition in list(Condition)[:2]:
                curves[f"{name}, {condition}"] = split
    return results, curves


def _speech(track: Track) -> Mask:
    return widen(fill_gaps(energy_speech(track.mel), 20), 5)


def _prepare_test(voice: VoiceModel, track: Track, sides: Sequence[Mask] = (), *, by_side: bool) -> PreparedTest:
    """With no `sides`, the whole track is one session."""
    own = tuple(Side(runs(frames), voice.voiceprint(track, frames)) for frames in sides or [_speech(track)])
    sessions = [speech_cepstra(track.mel[frames]) for frames in sides] or [speech_cepstra(track.mel)]
    return PreparedTest(Analysis(sides=own, confidence=1), CallCepstra(sessions, by_side))


def _to_target(name: str, calls: Sequence[PreparedCall], sides: Ints) -> Target:
    """A target from these `sides`, where side n is channel n % 2 of call n // 2."""
    sessions = []
    for test in (calls[n // 2].tests[n % 2] for n in sides):
        (side,), load = test.analysis.sides, partial(itemgetter(0), test.cepstra.sessions)
        sessions.append(EnrolmentSession(side.voiceprint, side.seconds, load))
    return Target(name, sessions, summed=[calls[n // 2].tests[SUMMED].cepstra.sessions[0] for n in sides])


def _split_trials(scores: Floats, same: Mask, fair: Mask, condition: Condition) -> tuple[Floats, Floats]:
    """The scores of target and non-target trials. A 4w trial is a side, and any other is a call."""
    if condition is not Condition.FOUR_WIRE:
        same, fair = same[::2] | same[1::2], fair[::2] & fair[1::2]
    return scores[fair & same], scores[fair & ~same]


def _choose_enrolments(speakers: np.ndarray, sessions: np.ndarray, seconds: Floats, unknown: str) -> list[Ints]:
    """Each speaker's first long side, and their first two from different sessions, if another session is left."""
    long, enrolled = seconds >= min(ENROLMENT_SECONDS, float(np.median(seconds))), list[Ints]()
    for speaker in sorted(name for name in set(speakers.tolist()) if is_known(name, unknown)):
        own = np.flatnonzero((speakers == speaker) & long)
        firsts = np.sort(own[np.unique(sessions[own], return_index=True)[1]])
        spare = len(set(sessions[speakers == speaker].tolist())) - 1
        enrolled += [firsts[:count] for count in (1, 2) if count <= min(len(firsts), spare)]
    if not enrolled:
        raise InputError("no speaker is heard in two sessions, so there is nobody to search for")
    return enrolled
