"""The work on one recording, which is the same in a local worker and on a cluster."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from traceback import format_exc

from earmark.archive.records import Recording
from earmark.audio.decode import read_chunks
from earmark.audio.envelope import EnvelopeMeter
from earmark.audio.source import Source, digest_of
from earmark.core.arrays import Ints
from earmark.core.errors import UnreadableAudioError
from earmark.core.parallel import lending_cores, on_one_thread
from earmark.core.results import Analysis
from earmark.core.timeline import SAMPLE_RATE, Seconds
from earmark.diarization.pipeline import Given
from earmark.ingest.given import parse_given
from earmark.ingest.long_calls import analyse_chunks
from earmark.ingest.workers import in_workers, watched
from earmark.systems.choice import System

STALL_SECONDS = 120  # for decoding a few minutes of audio


@dataclass(frozen=True)
class Task:
    recording: Recording
    seeds: Sequence[Ints] = ()  # spans of each of two voices, from which to split the call


@dataclass(frozen=True)
class Read:
    recording: Recording
    analysis: Analysis
    busy: Seconds = 0  # the time that it took a worker


@dataclass(frozen=True)
class Reader:
    read: Callable[[Sequence[Task]], Iterator[Read]]  # gives the results in any order
    workers: Callable[[], int]


def local_reader(system: System, jobs: int) -> Reader:
    def read(tasks: Sequence[Task]) -> Iterator[Read]:
        for task, result in in_workers(partial(read_call, system), tasks, min(jobs, len(tasks))) if tasks else ():
            yield result or crashed(task)

    return Reader(read, lambda: jobs)


def read_call(system: System, task: Task) -> Read:
    """Analyse one recording, and turn any failure into a result.

    Only for a worker: a stalled decoder ends the process.
    """
    source, pipeline = task.recording.source, system.pipeline()
    recording, began = _unopened(task.recording), time.monotonic()
    try:
        with source.opened() as files, on_one_thread():
            try:
                recording = replace(recording, digest=digest_of(files))
            except OSError as error:
                return _failed(recording, f"cannot read it ({error.strerror})")
            meter = EnvelopeMeter()
            chunks = meter.passing(watched(read_chunks(source, files), STALL_SECONDS))
            analysis = analyse_chunks(pipeline, chunks, parse_given(recording.given), task.seeds)
        return Read(replace(recording, sound=meter.sound()), analysis, time.monotonic() - began)
    except UnreadableAudioError as error:
        return _failed(recording, error.reason)
    except MemoryError:
        return _failed(recording, "memory ran out")
    except Exception as error:  # a bug that one call sets off must not cost the rest of the run
        return _failed(recording, f"an internal error in earmark ({error!r})", format_exc())


def measure_sound(recording: Recording) -> tuple[Recording, Seconds]:
    """The recording with its digest and its sound, as far as it can be read, and its length. Only for a worker."""
    source, recording, meter = recording.source, _unopened(recording), EnvelopeMeter()
    with suppress(UnreadableAudioError, OSError), source.opened() as files:
        recording = replace(recording, digest=digest_of(files))
        deque(meter.passing(watched(read_chunks(source, files), STALL_SECONDS)), 0)
        recording = replace(recording, sound=meter.sound())
    return recording, meter.samples / SAMPLE_RATE


def analyse(source: Source, system: System, given: Given | None = None, *, voiceprints: bool = True) -> Analysis:
    """Analyse one recording in this process, on all cores. Errors are raised."""
    with source.opened() as files, on_one_thread(), lending_cores():
        chunks = read_chunks(source, files)
        first = list(islice(chunks, 2))
        # The chunks of a long recording are joined by their voiceprints, so it needs them anyway.
        pipeline = replace(system.pipeline(), voiceprints=voiceprints or len(first) > 1)
        return analyse_chunks(pipeline, chain(first, chunks), given)


def crashed(task: Task, reason: str = "it crashed or stalled the decoder, or memory ran out") -> Read:
    return _failed(_unopened(task.recording), reason)


def _unopened(recording: Recording) -> Recording:
    return replace(recording, source=replace(recording.source, contents=()), digest="", sound=None)


def _failed(recording: Recording, reason: str, traceback: str = "") -> Read:
    # With no method recorded, the next run tries the file again.
    return Read(replace(recording, method=""), Analysis(reason=reason, readable=False, traceback=traceback))
