"""A corpus decoded once and kept on disk, from which any span of speech can be read cheaply."""

import math
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.parallel import in_parallel
from earmark.core.progress import Progress, counted
from earmark.core.timeline import SAMPLE_RATE, Seconds
from earmark.research.simulation.corpus import Session
from earmark.research.simulation.segments import load_segments

MAX_SESSION_SECONDS = 900


@dataclass(frozen=True)
class DecodedSession:
    """One session's speech segments, end to end in a file."""

    speaker: str
    session: str
    path: Path
    seconds: Seconds
    gender: str = ""

    def segments(self, start: Seconds = 0, end: Seconds = math.inf) -> list[Floats]:
        first, last = round(start * SAMPLE_RATE), round(min(end, self.seconds) * SAMPLE_RATE)
        samples = np.fromfile(self.path, np.float16, last - first, offset=2 * first).astype(np.float32)
        edges = np.load(self.path.with_suffix(".npy"))
        return np.split(samples, edges[(first < edges) & (edges < last)] - first)


def decode_sessions(
    sessions: Sequence[Session], scratch: Path, jobs: int | None, progress: Progress
) -> list[DecodedSession]:
    """Decode the sessions into `scratch`. Those with no speech are left out."""
    stored = in_parallel(partial(_store, Path(tempfile.mkdtemp(dir=scratch))), list(enumerate(sessions)), jobs)
    return [speech for speech in counted(stored, "Finding the speech", len(sessions), progress) if speech.seconds]


def by_speaker(decoded: Iterable[DecodedSession]) -> dict[str, list[DecodedSession]]:
    grouped = defaultdict(list)
    for speech in decoded:
        grouped[speech.speaker].append(speech)
    return dict(grouped)


def total_seconds(decoded: Iterable[DecodedSession]) -> Seconds:
    return sum(speech.seconds for speech in decoded)


def _store(folder: Path, numbered: tuple[int, Session]) -> DecodedSession:
    number, session = numbered
    path, lengths = folder / f"{number}.samples", [0]
    with path.open("wb") as file:
        for segment in load_segments(session):
            file.write(segment.astype(np.float16).tobytes())
            lengths.append(lengths[-1] + len(segment))
            if lengths[-1] >= MAX_SESSION_SECONDS * SAMPLE_RATE:
                break
    np.save(path.with_suffix(".npy"), lengths)
    return DecodedSession(session.speaker, session.name, path, lengths[-1] / SAMPLE_RATE, session.gender)
