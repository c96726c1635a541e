"""`enroll`: put a name on a voice."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from earmark.archive import voices
from earmark.archive.corrections import Kind, Statements, StoredCorrection, add_correction, related_corrections
from earmark.archive.database import open_for_changing
from earmark.archive.publish import publish, publish_correction
from earmark.archive.records import Sample
from earmark.archive.store import Store
from earmark.archive.voices import Voice
from earmark.audio.source import Audio, Source, as_sources
from earmark.core.errors import InputError
from earmark.core.files import PathLike
from earmark.core.progress import Notify, Progress, silent, warn
from earmark.core.timeline import Seconds
from earmark.voice.scorer import MIN_MATCH

MISMATCH_BELOW = -3.0


@dataclass(frozen=True)
class Enrolled:
    name: str
    samples: int  # the number that the name now has
    seconds: Seconds  # of speech in them
    calls: int  # in which a side now bears the name
    watched: bool = False


def enroll(
    archive: PathLike,
    name: str,
    audio: Audio | Iterable[Audio] = (),
    *,
    speaker: str | None = None,
    side: str | None = None,
    remove: bool = False,
    alert: bool | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = warn,
) -> Enrolled:
    """Define a name by recordings of the person, by a speaker of the archive, or both. A known name gains them.

    `alert` puts the name on the watch list, or takes it off.
    """
    name, sources = voices.checked_name(name), as_sources(audio)
    if remove == bool(sources or speaker or alert is not None):
        raise InputError("give recordings of the person or a --speaker; or, with neither, --remove")
    with open_for_changing(Path(archive)) as store:
        number = voices.name_number(store, name)
        name = voices.all_names(store)[number] if number else name
        if sources or speaker or (number and not remove):
            return add_to_name(
                store, name, speaker, sources, _read(store, sources, side, jobs, progress), notify, alert
            )
        if not number:
            raise InputError(f"'{name}' is not enrolled: {voices.near_names(store, name)}")
        with store.changing():
            voices.remove_name(store, number)
        publish(store)
        return Enrolled(name, 0, 0, 0)


def describe_name(store: Store, number: int, name: str) -> Enrolled:
    samples = voices.samples_of(store, number)
    return Enrolled(
        name,
        len(samples),
        sum(own.seconds for own in samples),
        voices.count_calls_named(store, number),
        number in voices.watched_names(store),
    )


def _read(store: Store, sources: list[Source], side: str | None, jobs: int | None, progress: Progress) -> list[Sample]:
    if not sources:
        return []
    from earmark.ingest.samples import read_samples  # slow to load, and naming a speaker needs no audio
    from earmark.systems.choice import archive_system

    return read_samples(sources, archive_system(store.made_with(), progress), side, jobs, progress)


def add_to_name(
    store: Store,
    name: str,
    speaker: str | None,
    sources: list[Source],
    samples: list[Sample],
    notify: Notify,
    alert: bool | None = None,
) -> Enrolled:
    sides = voices.sides_of(store, speaker) if speaker else []
    parts = [voices.find_voice(store, speaker)] if speaker else []
    parts += [Voice(source.path, [sample]) for source, sample in zip(sources, samples, strict=True)]
    doubts = _warnings(
        store, name, [part for part in parts if part], set(voices.labels_of_sides(store, sides).values())
    )
    with store.changing():
        number = voices.add_name(store, name)
        voices.add_samples(store, number, samples)
        voices.set_watched(store, number, watched=alert)
        pins, fact = Statements.of(related_corrections(store, sides)[0]).pins, None
        if any(side not in pins or pins[side].name != number for side in sides):
            # Those who bear the name already are the same person, so they are part of the statement.
            fact = StoredCorrection(Kind.NAME, sorted({*sides, *voices.sides_named(store, number)}), name=number)
            add_correction(store, fact)
    if fact:
        publish_correction(store, fact)
    else:
        publish(store)
    for doubt in doubts:
        notify(doubt)
    return describe_name(store, number, voices.all_names(store)[number])


def _warnings(store: Store, name: str, parts: list[Voice], borne: set[str]) -> list[str]:
    """Warnings that a new sample sounds unlike its name, or like another than those that its speaker has `borne`."""
    scorer, doubts = store.scorer(), []
    with store.transaction():
        embeddings = voices.name_embeddings(store)
    enrolled = {text: embeddings.get(n) for n, text in voices.all_names(store).items()}
    for part in parts:
        if embedding := part.embedding(scorer):
            for known, other in enrolled.items():
                score = embedding.scores(other)[0, 0] if other else 0
                if known == name and score < MISMATCH_BELOW:
                    doubts.append(f"{part.name} does not sound like the rest of '{name}'")
                elif known not in (name, *borne) and score > MIN_MATCH:
                    doubts.append(f"{part.name} also sounds like '{known}'")
            enrolled.setdefault(name, embedding)
    return doubts
