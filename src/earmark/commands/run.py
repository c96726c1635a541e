"""`run`: from a folder of calls to an archive of linked speakers."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from earmark.archive.alerts import last_alert, load_alerts
from earmark.archive.database import DATABASE, open_for_writing, refuse_foreign_folder
from earmark.archive.outputs.error_log import write_error_log
from earmark.archive.publish import is_settled, publish
from earmark.archive.store import Store
from earmark.audio.headerless import RawLayout
from earmark.audio.source import Audio, Source
from earmark.core.errors import ArchiveError, InputError
from earmark.core.files import PathLike, optional_path
from earmark.core.options import Channel, DiarizerName, Linkage, Status, check_speakers, parse_choice
from earmark.core.parallel import count_workers
from earmark.core.progress import Notify, Progress, silent, unheard, warn
from earmark.core.timeline import Seconds
from earmark.ingest.estimate import Estimate, SampleRun
from earmark.ingest.finding import find_calls
from earmark.ingest.given import load_given
from earmark.ingest.identity import identify
from earmark.ingest.logs import Frame, Logs
from earmark.ingest.plan import note_files, plan_run
from earmark.ingest.reading import Reader, local_reader
from earmark.ingest.repair import repair_doubtful
from earmark.ingest.samples import refresh_samples
from earmark.ingest.saving import ReadingTotals, read_and_save
from earmark.systems.choice import System, choose_system, with_speaker_count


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
    internal_errors: dict[str, str] = field(default_factory=dict)  # this run's bugs: the traceback, by call
    passed_over_files: list[str] = field(default_factory=list)
    moved: int = 0  # of the unchanged calls, those that are now in another file or place
    log_columns: dict[str, dict[str, str]] = field(default_factory=dict)  # for each log, the title with each meaning
    alerts: list[int] = field(default_factory=list)  # the numbers of those that this run raised


def run(
    calls: PathLike | Iterable[PathLike] | Mapping[str, Audio],
    archive: PathLike,
    *,
    model: PathLike | None = None,
    diarizer: DiarizerName | str | None = None,
    speakers: int | None = None,
    speech: PathLike | None = None,
    turns: PathLike | None = None,
    raw: str | None = None,
    metadata: PathLike | Frame | Iterable[PathLike | Frame] | None = None,
    day_first: bool | None = None,
    column: Mapping[str, str] | None = None,
    agent_channel: Channel | str | None = None,
    linkage: Linkage | str | None = None,
    drop_doubtful: bool | None = None,
    doubtful_below: float | None = None,
    rebuild: bool = False,
    relink: bool = False,
    sample: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    watch: Callable[[RunSummary], object] | None = None,
    progress: Progress = silent,
    notify: Notify = warn,
) -> RunSummary:
    """Diarize new and changed recordings, link them into the archive, and write its files.

    `calls` are files, folders or URLs, or else samples and their rates by call id. An option left as None keeps the
    value that the archive has, or else the default. `speakers` forces the number of voices in each call, and 0 has
    them counted again. `column` gives the log's title for any of "file", "date", "agent" and "account".

    With `watch`, it goes on to follow the folders. That function is given each summary, until it returns False.
    """
    folder, jobs = Path(archive), count_workers(jobs)
    changes = _checked_changes(linkage, drop_doubtful, doubtful_below, raw, speakers, sample, agent_channel)
    logs = Logs(metadata, day_first, column or {})
    refuse_foreign_folder(folder)

    def once(only: Collection[str] | None = None) -> RunSummary:
        """`only` holds the files that have changed in a folder that is being followed."""
        began, is_first = time.monotonic(), only is None
        with ExitStack() as stack:
            # A new archive is made only once all is checked, so a run that is refused leaves nothing behind.
            old = stack.enter_context(open_for_writing(folder)) if (folder / DATABASE).exists() else None
            before = old.settings() if old else None
            layout = raw or (before.raw if before else "")
            recordings, passed_over = find_calls(calls, folder, layout, old, jobs, None if watch else notify, only)
            found = identify(recordings, old, jobs, progress)
            if is_first:
                logs.check(found, old)
            ids = [own.new.call for own in found.calls]
            given = load_given(optional_path(speech), optional_path(turns), ids, notify) if is_first else {}
            # A call that cannot be read again would lose its links under another model.
            move_up = bool(is_first and old and before and before.notice and _has_every_recording(old))
            system, settings = choose_system(
                model, diarizer, before, rebuild=rebuild, move_up=move_up, progress=progress, notify=notify
            )
            settings = replace(settings, **changes)
            system = with_speaker_count(system, settings.speakers)
            reader = stack.enter_context(_reader(system, jobs, scheduler, notify))
            store = old or stack.enter_context(open_for_writing(folder))
            if not old and store.settings():
                raise ArchiveError(f"another run has just made {folder}: run again")

            store.configure(settings, system.scorer(), outdate=rebuild and is_first, relink=relink and is_first)
            plan, earlier_alerts = (
                plan_run(found, store, settings, given, rebuild=rebuild and is_first),
                last_alert(store),
            )
            note_files(found, plan, store, notify)
            sample_run, outcome = SampleRun(store, plan.to_read, sample), ReadingTotals()
            for result in read_and_save(sample_run.chosen, reader, store, progress):
                sample_run.note(result)
                outcome.note(result)
            log_columns = logs.save(found, store, notify if is_first else unheard)
            refresh_samples(store, system)
            if system.counts_voices and not is_settled(store):
                outcome.tracebacks |= repair_doubtful(store, reader, progress)
            write_error_log(store, outcome.tracebacks)
            totals = publish(store, notify, jobs)
            return RunSummary(
                archive=folder,
                model=settings.model,
                diarizer=settings.diarizer,
                read=outcome.read,
                audio_seconds=outcome.seconds,
                unchanged=plan.unchanged,
                passed_over=len(passed_over),
                forgotten=len(found.forgotten) + len(sample_run.chosen) - outcome.calls,
                unreadable=dict(sorted(outcome.unreadable.items())),
                statuses=totals.statuses,
                speakers=totals.speakers,
                returning_speakers=totals.returning_speakers,
                elapsed_seconds=time.monotonic() - began,
                estimate=sample_run.estimate(reader.workers()) if sample else None,
                internal_errors=dict(sorted(outcome.tracebacks.items())),
                passed_over_files=passed_over,
                moved=plan.moved,
                log_columns=log_columns if is_first else {},
                alerts=[own.number for own in load_alerts(store, earlier_alerts)],
            )

    if not watch:
        return once()
    from earmark.ingest.watching import follow  # slow to load

    return follow(calls, folder, logs.paths, once, watch, notify)


def _checked_changes(
    linkage: str | None,
    drop: bool | None,
    below: float | None,
    raw: str | None,
    speakers: int | None,
    sample: int | None,
    agent_channel: str | None,
) -> dict[str, Any]:
    if below is not None and not 0 <= below <= 1:
        raise InputError("the confidence below which a call is doubtful must lie between 0 and 1")
    if sample is not None and sample < 1:
        raise InputError("a sample is at least one call")
    check_speakers(speakers)
    if raw:
        RawLayout.parse(raw)
    changes = {"linkage": parse_choice(Linkage, linkage), "drop_doubtful": drop, "doubtful_below": below, "raw": raw}
    changes["agent_channel"] = parse_choice(Channel, agent_channel)
    given = {name: value for name, value in changes.items() if value is not None}
    return given if speakers is None else given | {"speakers": speakers or None}


def _has_every_recording(store: Store) -> bool:
    return all(Source(path).is_there() for path in store.call_paths().values())


def _reader(system: System, jobs: int, scheduler: str | None, notify: Notify) -> AbstractContextManager[Reader]:
    if not scheduler:
        return nullcontext(local_reader(system, jobs))
    from earmark.ingest.cluster import cluster_reader  # Dask is an optional dependency

    return cluster_reader(system, scheduler, notify)
