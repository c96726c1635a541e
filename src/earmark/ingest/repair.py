"""Splitting doubtful calls again, from the voices of the archive's speakers that they resemble."""

from collections.abc import Iterator, Sequence

import numpy as np

from earmark.archive.forgotten import save_without_forgotten
from earmark.archive.records import Call, Repair
from earmark.archive.repairs import mark_repair_tried, repair_candidates, trusted_voices
from earmark.archive.store import CALLS_AT_ONCE, Store
from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.progress import Progress
from earmark.core.results import Analysis
from earmark.detectors.voiceprints import top_mean
from earmark.ingest.reading import Reader, Task
from earmark.link.neighbours import nearest
from earmark.voice.scorer import ProjectedEmbeddings, Scorer

STAGE = "Repairing doubtful calls"
MIN_SEGMENTS = 4
LONGEST_SECONDS = 600
NEAREST = 3  # candidate speakers for each segment
MIN_AGREEMENT = 0.95  # of the pairs of segments from the two sides
MIN_CONFIDENCE_GAIN = 0.05  # a smaller one says nothing of which split is better
MIN_GAIN = 2.0  # log-likelihood that a second speaker must add


def repair_doubtful(store: Store, reader: Reader, progress: Progress) -> dict[str, str]:
    """Keep each new split that is clearly surer than the old. Returns the tracebacks of any internal errors, by call.

    The voices come from an index that no repair changes, so a run that is cut short ends as a whole one does.
    """
    tracebacks: dict[str, str] = {}
    numbers = repair_candidates(store, LONGEST_SECONDS, MIN_SEGMENTS)
    if not numbers or not (voices := trusted_voices(store)):
        return tracebacks
    for start in range(0, len(numbers), CALLS_AT_ONCE):
        calls = {call.id: call for call in store.calls(numbers[start : start + CALLS_AT_ONCE])}
        tasks = list(_tasks(list(calls.values()), voices, store.scorer()))
        for done, read in enumerate(reader.read(tasks), 1):
            call = calls[read.recording.call]
            if read.analysis.traceback:
                tracebacks[call.id] = read.analysis.traceback
            analysis = read.analysis
            gain = (analysis.confidence or 0) - (call.analysis.confidence or 0)
            if (
                len(analysis.sides) > 1
                and gain > MIN_CONFIDENCE_GAIN
                and read.recording.digest == call.recording.digest
            ):
                save_without_forgotten(store, call.recording, analysis, Repair.REPAIRED)
            progress(STAGE, start + done, len(numbers))
        mark_repair_tried(store, [call.number for call in calls.values()])
    return tracebacks


def _tasks(calls: Sequence[Call], voices: ProjectedEmbeddings, scorer: Scorer) -> Iterator[Task]:
    embeddings = scorer.project_all([segment for call in calls for segment in call.analysis.segments])
    near, _ = nearest(embeddings, voices, NEAREST)
    ends = np.cumsum([len(call.analysis.segments) for call in calls])
    for call, rows in zip(calls, np.split(np.arange(len(embeddings)), ends[:-1]), strict=True):
        scores = voices[np.unique(near[rows])].scores(embeddings[rows])
        if len(call.analysis.sides) > 2 or _agrees(call.analysis, scores[top_mean(scores).argmax()]):
            continue
        second = _second_voice(scores)
        spans: Ints = np.concatenate([segment.spans for segment in call.analysis.segments])
        if second.any() and not second.all():
            yield Task(call.recording, (spans[~second], spans[second]))


def _agrees(analysis: Analysis, scores: Floats) -> bool:
    """Whether the segments that score best against a known voice are one side already, as a new split would find."""
    is_first = np.array([2 * own.shared_frames(analysis.sides[0]) > own.frames for own in analysis.segments])
    ahead = np.greater.outer(scores[is_first], scores[~is_first])
    return bool(ahead.size and max(ahead.mean(), 1 - ahead.mean()) >= MIN_AGREEMENT)


def _second_voice(scores: Floats) -> Mask:
    """Which segments seed the second voice, from (speaker, segment) scores.

    They are those that a second known speaker explains better than the best one does. If there is no such speaker, they
    are the half that is least like the best one.
    """
    first = scores[top_mean(scores).argmax()]
    gains = np.maximum(scores, first).clip(0).sum(axis=1) - first.clip(0).sum()
    second: Mask = scores[gains.argmax()] > first if gains.max() > MIN_GAIN else first < np.median(first)
    return second
