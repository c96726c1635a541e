"""The two-wire paper's experiments: every detector, under every condition and norm, on the same trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import product

import numpy as np

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.errors import InputError
from earmark.core.options import PAPER_DETECTORS, DetectorName, Norm
from earmark.core.progress import Progress
from earmark.core.seams import Diarizer
from earmark.core.timeline import FRAME_RATE, Seconds, Turn, activity_from_turns, fill_gaps, widen
from earmark.core.track import Track
from earmark.detectors.paper.front_end import energy_speech, speech_cepstra
from earmark.detectors.paper.model import TwoWireModel
from earmark.detectors.paper.scoring import Enrolment, Panel
from earmark.research.metrics.detection import measure_detection
from earmark.research.metrics.outcome import is_known

ENROLMENT_SECONDS = 30
BASELINES = DetectorName.GMM, DetectorName.ISIS, DetectorName.SVM


class Condition(StrEnum):
    FOUR_WIRE = "4w"
    TWO_WIRE = "2w"
    SEGMENTED = "2w+seg"
    CONCATENATED = "concatenated"


SESSIONS = {
    Condition.FOUR_WIRE: slice(0, 2),
    Condition.TWO_WIRE: slice(2, 3),
    Condition.SEGMENTED: slice(3, 5),
    Condition.CONCATENATED: slice(5, 6),
}


@dataclass(frozen=True)
class HeardCall:
    speakers: tuple[str, ...]  # by channel, like the next two
    seconds: tuple[Seconds, ...]
    sessions: tuple[str, ...]
    cepstra: list[Floats]  # in the order of SESSIONS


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


def hear(channels: Floats, tracks: Sequence[Track], turns: Sequence[Turn], diarizer: Diarizer) -> HeardCall:
    """A call under each condition. `tracks` are its two `channels` without their echo."""
    names, activity = sorted({turn.speaker for turn in turns}), activity_from_turns(turns, tracks[0].frames)
    lead = tracks[0].level - tracks[1].level
    order = (0, 1) if lead @ activity[0] / activity[0].sum() > lead @ activity[1] / activity[1].sum() else (1, 0)
    summed = Track.from_samples(channels.sum(axis=0))
    speech = widen(fill_gaps(energy_speech(summed.mel), 20), 5)
    halves = [half if half.sum() >= FRAME_RATE else speech for half in diarizer.split(summed, speech).activity]
    # Each side keeps the level that it has in the sum.
    joined = np.concatenate(
        [t.samples * (raw.std() / t.samples.std()) for t, raw in zip(tracks, channels, strict=True)]
    )
    mels = [
        *(t.mel for t in tracks),
        summed.mel,
        *(summed.mel[half] for half in halves),
        Track.from_samples(joined).mel,
    ]
    seconds = tuple(activity[n].sum() / FRAME_RATE for n in order)
    return HeardCall(tuple(names[n] for n in order), seconds, (), list(map(speech_cepstra, mels)))


def run_trials(
    model: TwoWireModel, calls: Sequence[HeardCall], unknown: str, jobs: int | None, progress: Progress
) -> tuple[list[Result], dict[str, tuple[Floats, Floats]]]:
    """The results, and the baselines' scores for a DET plot."""
    speakers, sessions, seconds = (
        np.array([value for call in calls for value in getattr(call, name)])
        for name in ("speakers", "sessions", "seconds")
    )
    enrolled = _choose_enrolments(speakers, sessions, seconds, unknown)
    voices = [
        Enrolment([calls[n // 2].cepstra[n % 2] for n in sides], [calls[n // 2].cepstra[2] for n in sides])
        for sides in enrolled
    ]
    panel = Panel(model, voices, PAPER_DETECTORS)
    raw = np.array(list(panel.score_calls(calls, lambda call: call.cepstra, jobs, progress)))
    same = np.array([speakers == speakers[sides[0]] for sides in enrolled]).T  # (side, voice)
    fair = ~(same & np.array([np.isin(sessions, sessions[sides]) for sides in enrolled]).T)
    # The partner of an enrolled side is no fair impostor for a model that was trained on their summed call.
    fair &= ~np.array([np.isin(np.arange(len(speakers)) // 2, sides // 2) for sides in enrolled]).T
    counts, results, curves = np.array(list(map(len, enrolled))), [], {}
    for norm in Norm:
        scores = panel.normalised(raw, norm)  # (call, session, detector, voice)
        for count, condition, (number, name) in product(
            sorted(set(counts.tolist())), Condition, enumerate(PAPER_DETECTORS)
        ):
            split = _split_trials(scores[:, SESSIONS[condition], number], same, fair & (counts == count), condition)
            found = measure_detection(*split)
            voices_of_count = int((counts == count).sum())
            results.append(
                Result(count, condition, name, norm, voices_of_count, found.targets, found.eer, found.min_dcf)
            )
            if (norm, count) == (Norm.TZ, 1) and name in BASELINES and condition in list(Condition)[:2]:
                curves[f"{name}, {condition}"] = split
    return results, curves


def _split_trials(scores: Floats, same: Mask, fair: Mask, condition: Condition) -> tuple[Floats, Floats]:
    """A 4w trial is a side. Any other is a call, which takes the higher score if it was segmented."""
    if condition is Condition.FOUR_WIRE:
        scores = scores.reshape(same.shape)
    else:
        scores, same, fair = scores.max(axis=1), same[::2] | same[1::2], fair[::2] & fair[1::2]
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
