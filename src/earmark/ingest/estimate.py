"""Trying a sample of the calls, to tell what the rest will cost."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.archive.records import Recording
from earmark.archive.store import Store
from earmark.core.timeline import Seconds
from earmark.ingest.reading import Read


@dataclass(frozen=True)
class Estimate:
    """What the calls that are still to be read will cost."""

    calls: int
    audio_seconds: Seconds
    seconds: Seconds
    disk_bytes: int  # that the archive will grow by


class SampleRun:
    """Chooses `count` recordings, or else all, and times them.

    They come sorted by size, so the sample has every length.
    """

    def __init__(self, store: Store, recordings: Sequence[Recording], count: int | None) -> None:
        self._store, self._all, self._disk = store, recordings, _disk(store)
        self._bytes, self._audio, self._busy = 0, 0.0, 0.0
        places = (np.arange(count) + 0.5) * len(recordings) / count if count and count < len(recordings) else None
        self.chosen = recordings if places is None else [recordings[int(place)] for place in places]

    def note(self, read: Read) -> None:
        self._bytes += read.recording.size
        self._audio += read.analysis.seconds
        self._busy += read.busy

    def estimate(self, workers: int) -> Estimate:
        calls = len(self._all) - len(self.chosen)
        scale = (sum(recording.size for recording in self._all) - self._bytes) / max(self._bytes, 1) * bool(calls)
        disk = (_disk(self._store) - self._disk) * calls // max(len(self.chosen), 1)
        return Estimate(calls, scale * self._audio, scale * self._busy / workers, max(disk, 0))


def _disk(store: Store) -> int:
    """The bytes of the files that grow with the archive, which the report does not."""
    files = (path for path in store.folder.iterdir() if path.suffix in (".npy", ".csv", ".rttm"))
    return store.size() + sum(path.stat().st_size for path in files)
