"""Storing each call's result as it comes from a worker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from earmark.archive.edits import drop_edits
from earmark.archive.erasure import erase_stragglers
from earmark.archive.forgotten import is_forgotten, save_without_forgotten
from earmark.archive.records import Recording, Repair
from earmark.archive.store import Store
from earmark.core.progress import Progress
from earmark.core.timeline import Seconds
from earmark.ingest.identity import is_another_call, moved_call, with_free_ids, without_file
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
    """Read the recordings and store each result. A forgotten call that turns up in another file is left out."""
    done, total = 0, sum(recording.size + 1 for recording in recordings)
    if total:
        progress(STAGE, done, total)
    planned = {recording.call for recording in recordings}
    for read in reader.read([Task(recording) for recording in recordings]):
        with store.transaction():
            saved = _save(store, read, planned)
        if saved:
            yield replace(read, recording=saved)
        done += read.recording.size + 1
        progress(STAGE, done, total)


def _save(store: Store, read: Read, planned: set[str]) -> Recording | None:
    """The recording under the id that it turns out to have, or None if it was forgotten."""
    new, analysis = read.recording, read.analysis
    stored = next(iter(store.calls(store.call_numbers([new.call]))), None)
    if stored and not analysis.readable:
        # A failure never replaces a good result, and the same failure is not stored twice.
        if stored.analysis.readable or (stored.recording, stored.reason) == (new, analysis.reason):
            return new
    elif stored and is_another_call(store, stored, new, analysis):
        store.move([without_file(stored.recording)])
        (new,), stored = with_free_ids([new], store, planned), None
    if not (stored and stored.analysis.readable):
        if moved := moved_call(store, new):
            new = replace(new, call=moved.call, absorbs=(*new.absorbs, *[new.call] * bool(stored)))
            if moved.given and not new.given:
                store.move([new])
                return new
        elif is_forgotten(store, new):
            erase_stragglers(store, [new])
            return None
    if not new.is_checked:
        drop_edits(store, new.call)  # they were of other audio
    save_without_forgotten(store, new, analysis, Repair.UNTRIED)
    return new
