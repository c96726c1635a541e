"""Splitting doubtful calls again, from the voices of the archive's speakers that they resemble."""

from collections.abc import Iterator, Sequence

import numpy as np

from earmark.archive import index
from earmark.archive.erasure import without_forgotten
from earmark.archive.links import link_archive, links_whole
from earmark.archive.records import Call, Repair
from earmark.archive.roster import Roster
from earmark.archive.store import CALLS_AT_ONCE, Store
from earmark.arrays import Floats, Ints, Mask
from earmark.detectors.voiceprints import top_mean
from earmark.jobs.reading import Reader, Task
from earmark.linking.neighbours import nearest, pool
from earmark.linking.rules import renumbered
from earmark.progress import Progress
from earmark.voice.scorer import Points, Scorer

STAGE = "Repairing doubtful calls"
LEAST_STRETCHES = 4
LONGEST_SECONDS = 600
NEAREST = 3  # speakers for each stretch
LEAST_GAIN = 2.0  # log-likelihood that a second speaker must add


def repair_doubtful(store: Store, reader: Reader, progress: Progress) -> None:
    """The voices come from an index that no repair changes, so a run that is cut short ends as a whole one does."""
    settings = store.made_with()
    numbers = store.column(
        """SELECT number FROM calls JOIN analyses USING (number) WHERE repair = ? AND confidence < ? AND method = ?
        AND seconds < ? AND length(stretches) >= 8 * ? ORDER BY call""",
        *(Repair.UNTRIED, settings.doubtful_below, settings.method, LONGEST_SECONDS, LEAST_STRETCHES),
    )
    if not numbers or not (voices := _trusted_voices(store)):
        return
    for start in range(0, len(numbers), CALLS_AT_ONCE):
        calls = {call.id: call for call in store.calls(numbers[start : start + CALLS_AT_ONCE])}
        tasks = list(_tasks(list(calls.values()), voices, store.scorer()))
        for done, read in enumerate(reader.read(tasks), 1):
            call = calls[read.recording.call]
            _, analysis = without_forgotten(store, call.recording, read.analysis)
            surer = len(analysis.sides) > 1 and (analysis.confidence or 0) > (call.analysis.confidence or 0)
            if surer and read.recording.digest == call.recording.digest:
                store.save_call(call.recording, analysis, Repair.REPAIRED)
            progress(STAGE, start + done, len(numbers))
        with store.database:
            tried = [(Repair.TRIED, call.number) for call in calls.values()]
            store.database.executemany("UPDATE calls SET repair = ? WHERE number = ?", tried)


def _trusted_voices(store: Store) -> Points | None:
    """A large archive's speakers serve as they stood. Any other is linked first."""
    query = "SELECT 1 FROM sides CROSS JOIN calls USING (number) WHERE fresh AND repair = ?"
    begun, unlinked = store.value(query, Repair.REPAIRED), store.value("SELECT 1 FROM sides WHERE fresh")
    if not (index.has_file(store) and (begun or (unlinked and not links_whole(store)))):
        link_archive(store, roster := Roster.load(store))
        with index.updating(store, roster):
            pass
    points, speakers = index.trusted_sides(store)
    return pool(points, renumbered(speakers)) if len(points) else None


def _tasks(calls: Sequence[Call], voices: Points, scorer: Scorer) -> Iterator[Task]:
    points = scorer.points_of([stretch for call in calls for stretch in call.analysis.stretches])
    near, _ = nearest(points, voices, NEAREST)
    ends = np.cumsum([len(call.analysis.stretches) for call in calls])
    for call, rows in zip(calls, np.split(np.arange(len(points)), ends[:-1]), strict=True):
        second = _second_voice(voices[np.unique(near[rows])].scores(points[rows]))
        spans: Ints = np.concatenate([stretch.spans for stretch in call.analysis.stretches])
        if second.any() and not second.all():
            yield Task(call.recording, (spans[~second], spans[second]))


def _second_voice(scores: Floats) -> Mask:
    """From (speaker, stretch) scores: the stretches of a second speaker, or else those least like the first."""
    first = scores[top_mean(scores).argmax()]
    gains = np.maximum(scores, first).clip(0).sum(axis=1) - first.clip(0).sum()
    second: Mask = scores[gains.argmax()] > first if gains.max() > LEAST_GAIN else first < np.median(first)
    return second
