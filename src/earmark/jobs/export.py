"""`export`: a speaker-labelled corpus, in the formats that other tools read."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path

import numpy as np

from earmark.archive.database import open_for_reading
from earmark.corpus.annotations import WRITERS
from earmark.corpus.audio import Cut, Order, write_cuts
from earmark.corpus.filters import Filters, Kept
from earmark.corpus.manifests import Tape, write_kaldi, write_lhotse
from earmark.errors import InputError
from earmark.files import PathLike, refuse_used_folder, scratch_beside
from earmark.options import ExportFormat, parse_choice
from earmark.parallel import in_parallel
from earmark.progress import Notify, Progress, counted, silent, warn
from earmark.results import Layout
from earmark.tables import to_csv
from earmark.timeline import Seconds
from earmark.words import as_list

MANIFESTS = {ExportFormat.KALDI: write_kaldi, ExportFormat.LHOTSE: write_lhotse}
WITH_AUDIO = {*MANIFESTS, ExportFormat.CLIPS}
LONGEST_WORD = 60  # characters: a file's name has 255 bytes


@dataclass(frozen=True)
class Exported:
    folder: Path
    calls: int
    speakers: int
    seconds: Seconds  # of speech
    lost: dict[str, int]  # speakers, by the filter that took the last of their speech
    missing: list[str]  # calls whose recordings have gone or changed, and which the formats with audio lack


def export(
    archive: PathLike,
    output: PathLike,
    *,
    formats: str | Iterable[str] = (),
    speaker: str | Iterable[str] = (),
    where: str | Iterable[str] = (),
    min_confidence: float = 0,
    min_seconds: Seconds = 0,
    max_seconds: Seconds | None = None,
    skip_repeats: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = warn,
) -> Exported:
    """Write a folder for each of `formats`, by default all, into the new folder `output`."""
    folder, longest = Path(output), math.inf if max_seconds is None else max_seconds
    chosen = {own for text in as_list(formats) for word in text.split(",") if (own := parse_choice(ExportFormat, word))}
    chosen = chosen or set(ExportFormat)
    if not (0 <= min_confidence <= 1 and 0 <= min_seconds <= longest):
        raise InputError("the confidence must lie between 0 and 1, and the lengths be seconds, the least first")
    refuse_used_folder(folder)
    with open_for_reading(Path(archive)) as store:
        filters = Filters(min_confidence, min_seconds, longest, skip_repeats)
        kept = filters.apply(store, as_list(where), as_list(speaker))
    if not kept:
        raise InputError("no speech passes these filters")
    with scratch_beside(folder) as scratch:
        (draft := scratch / "export").mkdir(0o700)
        for kind in chosen.intersection(WRITERS):
            _write_annotations(draft / kind, kind, kept)
        if ExportFormat.VOICEPRINTS in chosen:
            _write_voiceprints(draft / ExportFormat.VOICEPRINTS, kept)
        missing = _write_audio(draft, folder.absolute(), chosen, kept, jobs, progress) if chosen & WITH_AUDIO else []
        draft.replace(folder)
    if missing:
        notify(
            missing[0].call.recording.source.why_gone() + f" ({len(missing):,} calls lack audio)" * (len(missing) > 1)
        )
    speakers, lost = filters.losses(overlap=chosen <= WITH_AUDIO)
    seconds = sum(t.end - t.start for own in kept for _, t in (own.utterances if chosen <= WITH_AUDIO else own.turns))
    return Exported(folder, len(kept), speakers, seconds, lost, [own.call.id for own in missing])


def _write_annotations(folder: Path, kind: ExportFormat, kept: Sequence[Kept]) -> None:
    suffix, to_text = WRITERS[kind]
    for own in kept:
        path = folder.joinpath(*(part if part.strip(".") else "_" for part in f"{own.call.id}{suffix}".split("/")))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(to_text(own), "utf-8", newline="")


def _write_voiceprints(folder: Path, kept: Sequence[Kept]) -> None:
    sides = [(own.call, n) for own in kept if own.call.comparable for n in sorted({n for n, _ in own.turns})]
    sides = [(call, n) for call, n in sides if call.analysis.sides[n].voiceprint is not None]
    folder.mkdir()
    np.save(folder / "voiceprints.npy", np.array([call.analysis.sides[n].voiceprint for call, n in sides], np.float32))
    rows = ((call.id, n + 1, call.speakers[n], call.analysis.sides[n].seconds) for call, n in sides)
    (folder / "voiceprints.csv").write_text(to_csv(("call", "side", "speaker", "seconds"), rows), "utf-8", newline="")


def _write_audio(
    draft: Path, final: Path, chosen: set[ExportFormat], kept: Sequence[Kept], jobs: int | None, progress: Progress
) -> list[Kept]:
    """The calls whose recordings could not be read."""
    kept = [own for own in kept if own.utterances]
    speakers = _as_words(turn.speaker for own in kept for _, turn in own.utterances)
    calls, orders, drafts = _as_words(own.call.id for own in kept), [], []
    for own in kept:
        word, tracks = calls[own.call.id], [side.track for side in own.call.analysis.sides]
        spoken = [(tracks[n], replace(turn, speaker=speakers[turn.speaker])) for n, turn in own.utterances]
        names = {track: word + f"-{'AB'[track]}" * (len(set(tracks)) > 1) for track, _ in spoken}
        cuts = [Cut(draft / "audio" / f"{name}.wav", track) for track, name in names.items() if chosen & set(MANIFESTS)]
        for track, turn in spoken if ExportFormat.CLIPS in chosen else ():
            path = draft / ExportFormat.CLIPS / turn.speaker / word / f"{round(100 * turn.start):07d}.wav"
            cuts.append(Cut(path, track, turn.start, turn.end))
        orders.append(Order(own.call.recording, own.call.analysis.layout is Layout.GIVEN, cuts))
        drafts.append([(name, [turn for on, turn in spoken if on == track]) for track, name in names.items()])
    lengths = list(counted(in_parallel(write_cuts, orders, jobs), "Writing audio", len(orders), progress))
    tapes = [
        Tape(name, final / "audio" / f"{name}.wav", samples, turns)
        for own, samples in zip(drafts, lengths, strict=True)
        if samples
        for name, turns in own
    ]
    for kind in chosen.intersection(MANIFESTS):
        MANIFESTS[kind](draft / kind, tapes)
    return [own for own, samples in zip(kept, lengths, strict=True) if not samples]


def _as_words(names: Iterable[str]) -> dict[str, str]:
    """Each as word characters alone, and distinct in any letter case."""
    words, taken = dict[str, str](), set()
    for name in dict.fromkeys(names):
        stem = re.sub(r"\W", "_", name)[-LONGEST_WORD:]
        words[name] = next(w for w in chain([stem], (f"{stem}_{n}" for n in count(2))) if w.casefold() not in taken)
        taken.add(words[name].casefold())
    return words
