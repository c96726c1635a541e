"""`run`: from a folder of calls to an archive of linked speakers."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from earmark.archive import voices
from earmark.archive.database import DATABASE, open_for_reading, open_for_writing, refuse_foreign_folder
from earmark.archive.erasure import is_forgotten, without_forgotten
from earmark.archive.log import save_log
from earmark.archive.publish import is_settled, publish
from earmark.archive.records import Recording, Settings
from earmark.archive.store import Store
from earmark.audio.discover import find_recordings
from earmark.audio.headerless import RawLayout
from earmark.audio.source import Samples
from earmark.call_log import CallLog, load_call_log
from earmark.errors import InputError
from earmark.files import PathLike, optional_path
from earmark.jobs.estimate import Estimate, Trial
from earmark.jobs.given import load_given
from earmark.jobs.plan import assign_ids, from_arrays, from_files, plan_run
from earmark.jobs.reading import Read, Reader, Task, local_reader
from earmark.jobs.repair import repair_doubtful
from earmark.jobs.samples import embedded
from earmark.options import DiarizerName, Linkage, Status, check_speakers, parse_choice
from earmark.parallel import count_workers, on_one_thread
from earmark.progress import Notify, Progress, silent, warn
from earmark.systems import System, choose_system, forcing
from earmark.timeline import Seconds

STAGE = "Reading calls"


@dataclass(frozen=True)
class RunSummary:
    archive: Path
    model: str
    diarizer: str
    read: int  # calls analysed in this run
    audio_seconds: Seconds  # their length
    unchanged: int
    passed_over: int  # files that are not audio
    forgotten: int  # files that `forget` keeps out
    unreadable: dict[str, str]  # this run's failures: the reason, by call
    statuses: dict[Status, int]  # of the whole archive, like the next two
    speakers: int
    returning_speakers: int  # those heard in more than one call
    elapsed_seconds: Seconds
    estimate: Estimate | None = None  # after a sample


def run(
    calls: PathLike | Iterable[PathLike] | Mapping[str, Samples],
    archive: PathLike,
    *,
    model: PathLike | None = None,
    diarizer: DiarizerName | str | None = None,
    speakers: int | None = None,
    speech: PathLike | None = None,
    turns: PathLike | None = None,
    raw: str | None = None,
    metadata: PathLike | None = None,
    day_first: bool | None = None,
    linkage: Linkage | str | None = None,
    drop_doubtful: bool | None = None,
    doubtful_below: float | None = None,
    rebuild: bool = False,
    relink: bool = False,
    sample: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    notify: Notify = warn,
) -> RunSummary:
    """Diarize new and changed recordings, link them into the archive, and write its files.

    `calls` are files, folders or URLs, or else samples and their rates by call id. An option left as None keeps the
    value that the archive has, or else the default. `speakers` forces the number of voices in each call, and 0 has
    them counted again.
    """
    began, folder, jobs = time.monotonic(), Path(archive), count_workers(jobs)
    changes = _checked_changes(linkage, drop_doubtful, doubtful_below, raw, speakers, sample)
    log = None if metadata is None else load_call_log(Path(metadata), day_first)
    refuse_foreign_folder(folder)
    # Nothing is created until all is checked, so a run that is refused leaves nothing behind.
    with open_for_reading(folder) if (folder / DATABASE).exists() else nullcontext() as old:
        before = old.settings() if old else None
        recordings, passed_over = _find(calls, folder, raw or (before.raw if before else ""), old, jobs, notify)
        ids = [new.call for new, _ in assign_ids(recordings, old)] if speech or turns or log else []
        entries = _match_log(log, ids, old, notify) if log else {}
    given = load_given(optional_path(speech), optional_path(turns), ids, notify)
    system, settings = choose_system(model, diarizer, before, rebuild=rebuild, progress=progress, notify=notify)
    settings = replace(settings, **changes)
    system = forcing(system, settings.speakers)

    with _reader(system, jobs, scheduler, notify) as reader, open_for_writing(folder) as store:
        _configure(store, settings, system, rebuild=rebuild, relink=relink)
        plan = plan_run(assign_ids(recordings, store), store, settings, given)
        store.move(plan.moved)
        trial, read, seconds, unreadable = Trial(folder, plan.to_read, sample), 0, 0.0, {}
        for result in _read_and_save(trial.chosen, reader, store, progress):
            trial.note(result)
            if not result.analysis.readable:
                unreadable[result.recording.call] = result.analysis.reason
            read, seconds = read + result.analysis.readable, seconds + result.analysis.seconds
        if log:
            save_log(store, log, entries)
        _refresh_samples(store, system)
        if not is_settled(store):
            repair_doubtful(store, reader, progress)
        totals = publish(store)
        estimate = trial.estimate(reader.workers()) if sample else None

    forgotten = plan.forgotten + len(trial.chosen) - read - len(unreadable)
    return RunSummary(
        *(folder, settings.model, settings.diarizer, read, seconds, plan.unchanged, passed_over, forgotten),
        *(dict(sorted(unreadable.items())), totals.statuses, totals.speakers, totals.returning_speakers),
        *(time.monotonic() - began, estimate),
    )


def _checked_changes(
    linkage: str | None,
    drop: bool | None,
    below: float | None,
    raw: str | None,
    speakers: int | None,
    sample: int | None,
) -> dict[str, Any]:
    if below is not None and not 0 <= below <= 1:
        raise InputError("the confidence below which a call is doubtful must lie between 0 and 1")
    if sample is not None and sample < 1:
        raise InputError("a sample is at least one call")
    check_speakers(speakers)
    if raw:
        RawLayout.parse(raw)
    changes = {"linkage": parse_choice(Linkage, linkage), "drop_doubtful": drop, "doubtful_below": below, "raw": raw}
    given = {name: value for name, value in changes.items() if value is not None}
    return given if speakers is None else given | {"speakers": speakers or None}


def _find(
    calls: PathLike | Iterable[PathLike] | Mapping[str, Samples],
    folder: Path,
    raw: str,
    store: Store | None,
    jobs: int,
    notify: Notify,
) -> tuple[list[Recording], int]:
    """The recordings, and how many other files there are."""
    if isinstance(calls, Mapping) and calls:
        return list(from_arrays(calls)), 0
    sources = [calls] if isinstance(calls, str | os.PathLike) else list(calls)
    if not all(isinstance(source, str | os.PathLike) for source in sources):
        raise InputError("arrays need ids and rates, like {'call1': (samples, 8000)}")
    if not (found := find_recordings(sources, leave_out=folder if store else None)).ids:
        nothing = f"no recordings in {', '.join(map(str, sources)) or 'an empty list'}"
        if not (store and store.settings()):
            raise InputError(nothing)
        notify(f"There are {nothing}, so the archive is only brought up to date.")  # it outlives its recordings
    return list(from_files(found, raw, store, jobs)), found.passed_over


def _match_log(log: CallLog, ids: list[str], store: Store | None, notify: Notify) -> dict[str, Any]:
    ids = ids + (store.column("SELECT call FROM calls") if store else [])
    entries, unmatched = log.entries(dict.fromkeys(ids))
    if not entries:
        example = f"it has '{unmatched[0]}', and " if unmatched else ""
        raise InputError(f"{log.path} names none of these calls: {example}they have ids like '{ids[0]}'")
    if unmatched:
        notify(f"{len(unmatched):,} of the rows in {log.path} name no call, or several, such as '{unmatched[0]}'")
    return entries


def _reader(system: System, jobs: int, scheduler: str | None, notify: Notify) -> AbstractContextManager[Reader]:
    if not scheduler:
        return nullcontext(local_reader(system, jobs))
    from earmark.jobs.cluster import cluster_reader  # an extra

    return cluster_reader(system, scheduler, notify)


def _configure(store: Store, settings: Settings, system: System, *, rebuild: bool, relink: bool) -> None:
    if settings.linkage is Linkage.SINGLE and store.value("SELECT 1 FROM corrections WHERE kind != 'name'"):
        raise InputError("single linkage cannot obey this archive's corrections: see 'earmark corrections ARCHIVE'")
    store.configure(settings, system.scorer(), outdate=rebuild, relink=relink)


def _refresh_samples(store: Store, system: System) -> None:
    """After a change of model, the enrolled voices get new voiceprints too."""
    for name in store.column("SELECT DISTINCT name FROM samples WHERE model_digest != ?", system.digest):
        with on_one_thread(), store.changing():
            voices.add_samples(store, name, [embedded(system, old.audio) for old in voices.samples_of(store, name)])


def _read_and_save(recordings: Sequence[Recording], reader: Reader, store: Store, progress: Progress) -> Iterator[Read]:
    """It leaves out a file that turns out to be a forgotten one, under another name."""
    done, total = 0, sum(recording.size + 1 for recording in recordings)
    if total:
        progress(STAGE, done, total)
    for read in reader.read([Task(recording) for recording in recordings]):
        new = read.recording
        if not is_forgotten(store, new):
            if read.analysis.readable or _is_news(store, read):
                store.save_call(*without_forgotten(store, new, read.analysis))
            yield read
        done += new.size + 1
        progress(STAGE, done, total)


def _is_news(store: Store, failed: Read) -> bool:
    """A file that has gone or cannot be read never costs the result that it gave before."""
    stored = store.calls(store.call_numbers([failed.recording.call]))
    return not stored or not (
        stored[0].analysis.readable
        or (stored[0].recording, stored[0].reason) == (failed.recording, failed.analysis.reason)
    )
