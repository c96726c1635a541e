"""Storing each call's result as it comes from a worker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from earmark.archive.erasure import is_forgotten, without_forgotten
from earmark.archive.records import Recording
from earmark.archive.store import Store
from earmark.core.progress import Progress
from earmark.core.timeline import Seconds
from earmark.ingest.reading import Read, Reader, Task

STAGE = "Reading calls"


@dataclass
class ReadingTotals:
    """How the calls of one run went."""

    calls: int = 0
    read: int = 0  # those that did not fail
    seconds: Seconds = 0.0
    unreadable: dict[str, str] = field(default_factory=dict)  # the reason, by call
    tracebacks: dict[str, str] = field(default_factory=dict)  # of internal errors, by call

    def note(self, result: Read) -> None:
        call, analysis = result.recording.call, result.analysis
        self.calls += 1
        self.read += analysis.readable
        self.seconds += analysis.seconds
        if analysis.traceback:
            self.tracebacks[call] = analysis.traceback
        elif not analysis.readable:
            self.unreadable[call] = analysis.reason


def read_and_save(recordings: Sequence[Recording], reader: Reader, store: Store, progress: Progress) -> Iterator[Read]:
    """Read the recordings and store each result. A forgotten call that turns up under another name is left out."""
    done, total = 0, sum(recording.size + 1 for recording in recordings)
    if total:
        progress(STAGE, done, total)
    for read in reader.read([Task(recording) for recording in recordings]):
        new = read.recording
        if not is_forgotten(store, new):
            if read.analysis.readable or _replaces_stored_result(store, read):
                store.save_call(*without_forgotten(store, new, read.analysis))
            yield read
        done += new.size + 1
        progress(STAGE, done, total)


def _replaces_stored_result(store: Store, failed: Read) -> bool:
    """Whether to store a failure. It never replaces a good result, and the same failure is not stored twice."""
    stored = store.calls(store.call_numbers([failed.recording.call]))
    return not stored or not (
        stored[0].analysis.readable
        or (stored[0].recording, stored[0].reason) == (failed.recording, failed.analysis.reason)
    )
