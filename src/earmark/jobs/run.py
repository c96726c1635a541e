"""`run`: from a folder of calls to an archive of linked speakers."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from earmark.archive.database import DATABASE, open_for_reading, open_for_writing, refuse_foreign_folder
from earmark.archive.exports import publish
from earmark.archive.records import Recording, Settings
from earmark.archive.speakers import link_archive
from earmark.archive.store import Store
from earmark.audio.decode import load_audio
from earmark.audio.discover import find_recordings
from earmark.errors import InputError, UnreadableAudioError
from earmark.files import PathLike, as_paths, optional_path, sha256
from earmark.jobs.given import load_given, parse_given
from earmark.jobs.plan import Plan, assign_ids, plan_run
from earmark.jobs.samples import embedded
from earmark.options import DiarizerName, Linkage, check_speakers, parse_choice
from earmark.parallel import count_workers, in_parallel, on_one_thread
from earmark.progress import Notify, Progress, silent, warn
from earmark.results import Analysis, Status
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
    unreadable: dict[str, str]  # this run's failures: the reason, by call
    statuses: dict[Status, int]  # of the whole archive, like the next two
    speakers: int
    returning_speakers: int  # those heard in more than one call
    elapsed_seconds: Seconds


def run(
    calls: PathLike | Iterable[PathLike],
    archive: PathLike,
    *,
    model: PathLike | None = None,
    diarizer: DiarizerName | str | None = None,
    speakers: int | None = None,
    speech: PathLike | None = None,
    turns: PathLike | None = None,
    linkage: Linkage | str | None = None,
    drop_doubtful: bool | None = None,
    doubtful_below: float | None = None,
    rebuild: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = warn,
) -> RunSummary:
    """Diarize new and changed recordings, link the whole archive, and write its files.

    An option left as None keeps the value that the archive has, or else the default. `speakers` forces the
    number of voices in each call, and 0 has them counted again.
    """
    began, folder, sources, jobs = time.monotonic(), Path(archive), as_paths(calls), count_workers(jobs)
    if doubtful_below is not None and not 0 <= doubtful_below <= 1:
        raise InputError("the confidence below which a call is doubtful must lie between 0 and 1")
    check_speakers(speakers)
    changes: dict[str, Any] = {
        "linkage": parse_choice(Linkage, linkage),
        "drop_doubtful": drop_doubtful,
        "doubtful_below": doubtful_below,
    }
    found = find_recordings(sources, leave_out=folder if (folder / DATABASE).exists() else None)
    if not found.ids:
        raise InputError(f"no recordings in {', '.join(map(str, sources))}")
    before, stored = _peek(folder)
    given = load_given(optional_path(speech), optional_path(turns), assign_ids(found.ids, stored).values(), notify)
    system, settings = choose_system(model, diarizer, before, rebuild=rebuild, progress=progress, notify=notify)
    settings = replace(settings, **{name: value for name, value in changes.items() if value is not None})
    settings = settings if speakers is None else replace(settings, speakers=speakers or None)
    system = forcing(system, settings.speakers)

    with open_for_writing(folder) as store:
        store.configure(settings, system.scorer(), outdate=rebuild)
        plan = plan_run(found.ids, store.recordings(), settings.method, given)
        store.move(plan.moved)
        audio_seconds, unreadable = 0.0, {}
        for recording, analysis in _read_and_save(plan, system, store, jobs, progress):
            audio_seconds += analysis.seconds
            if not analysis.readable:
                unreadable[recording.call] = analysis.reason
        link_archive(store, settings.linkage)
        _refresh_samples(store, system)
        everything, people = publish(folder, store)

    return RunSummary(
        archive=folder,
        model=settings.model,
        diarizer=settings.diarizer,
        read=len(plan.to_read) - len(unreadable),
        audio_seconds=audio_seconds,
        unchanged=plan.unchanged,
        passed_over=found.passed_over,
        unreadable=dict(sorted(unreadable.items())),
        statuses=dict(Counter(call.status for call in everything)),
        speakers=len(people),
        returning_speakers=sum(len(speaker.calls) > 1 for speaker in people),
        elapsed_seconds=time.monotonic() - began,
    )


def _peek(folder: Path) -> tuple[Settings | None, dict[str, Recording]]:
    """What the archive holds, without creating it: a run that is refused leaves nothing behind."""
    refuse_foreign_folder(folder)
    if not (folder / DATABASE).exists():
        return None, {}
    with open_for_reading(folder) as store:
        return store.settings(), store.recordings()


def _refresh_samples(store: Store, system: System) -> None:
    """After a change of model, the enrolled voices get new voiceprints too."""
    with on_one_thread():
        for name in store.names():
            if outdated := [sample for sample in store.samples(name) if sample.voiceprint is None]:
                store.enrol(name, [embedded(system, sample.audio) for sample in outdated])


def _read_and_save(
    plan: Plan, system: System, store: Store, jobs: int, progress: Progress
) -> Iterator[tuple[Recording, Analysis]]:
    stored = store.recordings()
    done, total = 0, sum(recording.size + 1 for recording in plan.to_read)
    if total:
        progress(STAGE, done, total)
    for recording, analysis in in_parallel(partial(_read, system), plan.to_read, jobs, ordered=False):
        old = stored.get(recording.call)
        # A file that has gone or cannot be opened never costs the result that it gave before.
        if analysis.readable or not (old and old.method and recording.digest in ("", old.digest)):
            store.save_call(recording, analysis)
        done += recording.size + 1
        progress(STAGE, done, total)
        yield recording, analysis


def _read(system: System, recording: Recording) -> tuple[Recording, Analysis]:
    pipeline = system.pipeline()
    try:
        recording = replace(recording, digest=sha256(recording.path))
        return recording, pipeline.analyse(load_audio(recording.path), parse_given(recording.given))
    except UnreadableAudioError as error:
        reason = error.reason
    except OSError as error:
        reason = f"cannot read it ({error.strerror})"
    except Exception as error:  # one odd file must not cost the rest of the run
        reason = f"the analysis failed ({error!r})"
    # With no method recorded, the next run tries the file again.
    return replace(recording, method=""), Analysis(reason=reason, readable=False)
