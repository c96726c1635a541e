"""`enroll`: put a name on a voice."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from earmark.archive.database import open_for_writing, require_archive
from earmark.archive.exports import publish
from earmark.archive.records import speaker_number
from earmark.archive.store import Store
from earmark.archive.voices import Voice, checked_name, enrolled_as, find_voice, near_names
from earmark.errors import InputError
from earmark.files import PathLike, as_paths
from earmark.progress import Notify, Progress, silent, warn
from earmark.timeline import Seconds

SURELY_ANOTHER = -3.0


@dataclass(frozen=True)
class Enrolled:
    name: str
    samples: int  # that the name now has
    seconds: Seconds  # of speech in them
    calls: int  # in which a side now bears the name


def enroll(
    archive: PathLike,
    name: str,
    audio: PathLike | Iterable[PathLike] = (),
    *,
    speaker: str | None = None,
    side: str | None = None,
    remove: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = warn,
) -> Enrolled:
    """Define a name by recordings of the person, by a speaker of the archive, or both. A known name gains them."""
    folder, name, paths = Path(archive), checked_name(name), as_paths(audio)
    if remove == bool(paths or speaker):
        raise InputError("give recordings of the person or a --speaker; or, with neither, --remove")
    require_archive(folder)
    with open_for_writing(folder) as store:
        known = enrolled_as(store, name)
        if not remove:
            _add(store, known or name, paths, speaker, side, jobs, progress, notify)
        elif known:
            store.remove_name(known)
        else:
            raise InputError(f"'{name}' is not enrolled: {near_names(store, name)}")
        name, (calls, _) = known or name, publish(folder, store)
        samples = store.samples(name)
    return Enrolled(name, len(samples), sum(s.seconds for s in samples), sum(name in call.speakers for call in calls))


def _add(
    store: Store,
    name: str,
    paths: list[Path],
    speaker: str | None,
    side: str | None,
    jobs: int | None,
    progress: Progress,
    notify: Notify,
) -> None:
    parts, samples = [_free_speaker(store, speaker, name)] if speaker else [], []
    if paths:
        from earmark.jobs.samples import read_samples  # slow to load, and naming a speaker needs no audio
        from earmark.systems import archive_system

        samples = read_samples(paths, archive_system(store.made_with(), progress), side, jobs, progress)
        parts += [Voice(str(path), [sample]) for path, sample in zip(paths, samples, strict=True)]
    _point_out_doubts(store, name, parts, notify)
    store.enrol(name, samples, speaker_number(speaker or ""))


def _free_speaker(store: Store, label: str, name: str) -> Voice:
    if speaker_number(label) is None or not (voice := find_voice(store, label)):
        raise InputError(f"there is no speaker '{label}': the ids, like S0007, are in sides.csv")
    pins = store.pins()
    if others := sorted({pins.get(key, name) for key, _ in voice.sides} - {name}):
        raise InputError(f"{label} is enrolled as '{others[0]}': remove that name first, with --remove")
    return voice


def _point_out_doubts(store: Store, name: str, parts: list[Voice], notify: Notify) -> None:
    """The user's word stands, but a slip is easier to mend now."""
    scorer = store.scorer()
    enrolled = {known: voice.point(scorer) for known in store.names() if (voice := find_voice(store, known))}
    for part in parts:
        if point := part.point(scorer):
            for known, other in enrolled.items():
                score = point.scores(other)[0, 0] if other else 0
                if known == name and score < SURELY_ANOTHER:
                    notify(f"{part.name} does not sound like the rest of '{name}'")
                elif known != name and score > scorer.threshold:
                    notify(f"{part.name} also sounds like '{known}'")
            enrolled.setdefault(name, point)
