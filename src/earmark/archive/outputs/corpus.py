"""Writing chosen turns as a corpus, with a folder for each format."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import numpy as np

from earmark.archive.outputs.corpus_audio import Cut, CutList, write_cuts
from earmark.archive.outputs.corpus_filters import ExportedCall
from earmark.audio.discover import EXPORT_MARK
from earmark.core.options import ExportFormat
from earmark.core.parallel import in_parallel
from earmark.core.progress import Progress, counted
from earmark.core.scratch import scratch_beside
from earmark.formats.annotations import WRITERS
from earmark.formats.manifests import WavTrack, write_kaldi, write_lhotse
from earmark.formats.tables import to_csv

MANIFESTS = {ExportFormat.KALDI: write_kaldi, ExportFormat.LHOTSE: write_lhotse}
WITH_AUDIO = {*MANIFESTS, ExportFormat.CLIPS}
LONGEST_WORD = 60  # characters: a file's name has 255 bytes


def write_corpus(
    archive: Path,
    folder: Path,
    formats: set[ExportFormat],
    kept: Sequence[ExportedCall],
    jobs: int | None,
    progress: Progress,
) -> list[ExportedCall]:
    """The folder appears only once it is complete. Returns the calls whose recordings could not be read."""
    with scratch_beside(folder, noted_in=archive) as scratch:
        (draft := scratch / "export").mkdir(0o700)
        for kind in formats.intersection(WRITERS):
            _write_annotations(draft / kind, kind, kept)
        if ExportFormat.VOICEPRINTS in formats:
            _write_voiceprints(draft / ExportFormat.VOICEPRINTS, kept)
        missing = _write_audio(draft, folder.absolute(), formats, kept, jobs, progress) if formats & WITH_AUDIO else []
        if formats & WITH_AUDIO:
            (draft / EXPORT_MARK).write_text("earmark wrote this folder, and does not take its audio for calls.\n")
        draft.replace(folder)
    return missing


def _write_annotations(folder: Path, kind: ExportFormat, kept: Sequence[ExportedCall]) -> None:
    suffix, to_text = WRITERS[kind]
    for own in kept:
        path = folder.joinpath(*(part if part.strip(".") else "_" for part in f"{own.call.id}{suffix}".split("/")))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(to_text(own.annotation()), "utf-8", newline="")


def _write_voiceprints(folder: Path, kept: Sequence[ExportedCall]) -> None:
    sides = [(own.call, n) for own in kept if own.call.comparable for n in sorted({n for n, _ in own.turns})]
    sides = [(call, n) for call, n in sides if call.analysis.sides[n].voiceprint is not None]
    folder.mkdir()
    np.save(folder / "voiceprints.npy", np.array([call.analysis.sides[n].voiceprint for call, n in sides], np.float32))
    rows = ((call.id, n + 1, call.speakers[n], call.analysis.sides[n].seconds) for call, n in sides)
    (folder / "voiceprints.csv").write_text(to_csv(("call", "side", "speaker", "seconds"), rows), "utf-8", newline="")


def _write_audio(
    draft: Path,
    final: Path,
    chosen: set[ExportFormat],
    kept: Sequence[ExportedCall],
    jobs: int | None,
    progress: Progress,
) -> list[ExportedCall]:
    """Write the formats that hold audio. Returns the calls whose recordings could not be read."""
    kept = [own for own in kept if own.utterances]
    speakers = _as_words(turn.speaker for own in kept for _, turn in own.utterances)
    calls, orders, drafts = _as_words(own.call.id for own in kept), [], []
    for own in kept:
        word, tracks = calls[own.call.id], [side.track for side in own.call.analysis.sides]
        spoken = [(tracks[n], replace(turn, speaker=speakers[turn.speaker])) for n, turn in own.utterances]
        names = {track: word + f"-{'AB'[track]}" * (len(set(tracks)) > 1) for track, _ in spoken}
        cuts = []
        for track, name in names.items() if chosen & set(MANIFESTS) else ():
            only = () if own.has_everyone else tuple(turn for on, turn in spoken if on == track)
            cuts.append(Cut(draft / "audio" / f"{name}.wav", track, only=only))
        for track, turn in spoken if ExportFormat.CLIPS in chosen else ():
            path = draft / ExportFormat.CLIPS / turn.speaker / word / f"{round(100 * turn.start):07d}.wav"
            cuts.append(Cut(path, track, turn.start, turn.end))
        layout = own.call.analysis.layout
        orders.append(CutList(own.call.recording, bool(layout and layout.is_mixed_down), cuts))
        drafts.append([(name, [turn for on, turn in spoken if on == track]) for track, name in names.items()])
    lengths = list(counted(in_parallel(write_cuts, orders, jobs), "Writing audio", len(orders), progress))
    wavs = [
        WavTrack(name, final / "audio" / f"{name}.wav", samples, turns)
        for own, samples in zip(drafts, lengths, strict=True)
        if samples
        for name, turns in own
    ]
    for kind in chosen.intersection(MANIFESTS):
        MANIFESTS[kind](draft / kind, wavs)
    return [own for own, samples in zip(kept, lengths, strict=True) if not samples]


def _as_words(names: Iterable[str]) -> dict[str, str]:
    """For each name, one made of word characters only, and unique even on a file system that ignores case."""
    words, taken = dict[str, str](), set()
    for name in dict.fromkeys(names):
        stem = re.sub(r"\W", "_", name)[-LONGEST_WORD:]
        words[name] = next(w for w in chain([stem], (f"{stem}_{n}" for n in count(2))) if w.casefold() not in taken)
        taken.add(words[name].casefold())
    return words
