"""Writing chosen turns as a corpus, with a folder for each format."""

import json
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from earmark import __version__
from earmark.archive.corpus.audio import ALL_CHANNELS, Cut, CutList, write_cuts
from earmark.archive.corpus.filters import ExportedCall
from earmark.archive.corpus.ledger import Ledger
from earmark.archive.corpus.redaction import Redaction, is_heard
from earmark.archive.corpus.splits import PARTS
from earmark.archive.corpus.trials import CLIPS_OF_A_SIDE, MAX_CLIPS, SHORTEST_CLIP, trial_lines
from earmark.archive.outputs.report import render
from earmark.archive.records import Call
from earmark.audio.discover import EXPORT_MARK
from earmark.core.options import ExportFormat
from earmark.core.parallel import in_parallel
from earmark.core.results import Layout
from earmark.core.settings import Settings
from earmark.core.timeline import Word
from earmark.formats.annotations import WRITERS
from earmark.formats.manifests import Segment, Wav, huggingface_line, write_kaldi, write_lhotse
from earmark.formats.tables import to_lines

MANIFESTS = {ExportFormat.KALDI: write_kaldi, ExportFormat.LHOTSE: write_lhotse}
WITH_CLIPS = {ExportFormat.CLIPS, ExportFormat.HUGGINGFACE, ExportFormat.TRIALS}
WITH_AUDIO = {*MANIFESTS, *WITH_CLIPS}
VOICEPRINT_ROWS = Path(ExportFormat.VOICEPRINTS, "voiceprints.csv")
FILES_IN_FOLDER = 5000


@dataclass(frozen=True)
class CorpusPlan:
    """How the corpus is laid out."""

    formats: set[ExportFormat]
    home: Path  # that the manifests' paths start with
    original: bool
    part_of: Callable[[int], str]  # by a side's id: train, dev or test, or nothing if there is no split
    person_of: Callable[[int], int]  # by a side's id: its group of speakers who may be one person


class CorpusWriter:
    """It takes the calls a batch at a time."""

    def __init__(self, draft: Path, ledger: Ledger, plan: CorpusPlan, jobs: int | None) -> None:
        self._draft, self._ledger, self._plan, self._jobs = draft, ledger, plan, jobs
        self._formats, self._voiceprint_width = plan.formats, 0
        self.totals, self.missing = defaultdict[str, float](float), list[Call]()
        self.to_hear: dict[str, str] = {}  # why, by redacted call

    def add(self, kept: Sequence[ExportedCall]) -> None:
        for own in kept:
            self._count(own)
            for kind in self._formats.intersection(WRITERS) if own.turns else ():
                suffix, to_text = WRITERS[kind]
                text = to_text(own.annotation(self._ledger.word("call", own.call.id)))
                self._path(kind, own.call.id, suffix).write_text(text, "utf-8", newline="")
        if ExportFormat.VOICEPRINTS in self._formats:
            self._add_voiceprints(kept)
        if self._formats & WITH_AUDIO:
            self._add_audio([own for own in kept if own.utterances])

    def add_redacted(self, calls: Sequence[Call], words: Mapping[str, list[Word]], redaction: Redaction) -> None:
        cuts = [
            Cut(self._path(ExportFormat.REDACTED, call.id, ".wav"), ALL_CHANNELS, only=redaction.kept(call))
            for call in calls
        ]
        orders = [
            CutList(call.recording, Layout.GIVEN, [cut], original=True) for call, cut in zip(calls, cuts, strict=True)
        ]
        for call, cut, written in zip(calls, cuts, self._write(orders), strict=True):
            self.missing += [call] * (not written)
            if written and call.id in words:
                left = [asdict(word) for word in words[call.id] if cut.only is None or is_heard(word, cut.only)]
                cut.path.with_suffix(".json").write_text(json.dumps({"call": call.id, "words": left}) + "\n", "utf-8")
            if written and (doubt := redaction.doubt(call)):
                self.to_hear[call.id] = doubt
        self.totals["redacted"] += len(calls)

    def finish(
        self, settings: Settings, title: str, options: Mapping[str, object], seed: int
    ) -> dict[str, tuple[int, float]]:
        """Returns the speakers and the seconds of each part."""
        ledger, parts = self._ledger, dict[str, tuple[int, float]]()
        for _, part, seconds in ledger.voices():
            parts[part] = parts.get(part, (0, 0))[0] + 1, parts.get(part, (0, 0))[1] + seconds
        parts = dict(sorted(parts.items(), key=lambda own: ("", *PARTS).index(own[0])))
        for part in parts:
            for kind in self._formats.intersection(MANIFESTS):
                (folder := self._draft / kind / part).mkdir(parents=True)
                MANIFESTS[kind](folder, partial(ledger.wavs, part), partial(ledger.segments, part))
            if ExportFormat.HUGGINGFACE in self._formats:
                self._write_huggingface(part)
        if ExportFormat.TRIALS in self._formats:
            clips = ledger.trial_clips(list(parts)[-1], MAX_CLIPS)
            self._append(Path(ExportFormat.TRIALS, "trials.txt"), trial_lines(clips, seed))
        if ExportFormat.VOICEPRINTS in self._formats:
            self._finish_voiceprints()
        if ExportFormat.REDACTED in self._formats:
            self._append(Path("listen.csv"), [to_lines([("call", "reason"), *self.to_hear.items()])])
        speakers = (
            (name, ledger.word("speaker", name), part, round(seconds, 2)) for name, part, seconds in ledger.voices()
        )
        for name, header, rows in (
            ("speakers.csv", ("speaker", "id", "part", "seconds"), speakers),
            ("calls.csv", ("call", "id"), ledger.names("call")),
        ):
            self._append(Path(name), (to_lines([row]) for row in chain([header], rows)))
        totals, seconds = self.totals, self.totals["seconds"] or 1
        card = render(
            "card.md",
            title=title,
            version=__version__,
            parts=parts,
            options=options,
            model=Path(settings.model).name,
            diarizer=settings.diarizer,
            original=self._plan.original,
            **{name: int(totals[name]) for name in ("calls", "checked", "utterances", "with_text")},
            **{name: totals[name] / seconds for name in ("wrong_turns", "wrong_links")},
            formats=sorted(self._formats),
        )
        self._append(Path("README.md"), [card, "\n"])
        self._append(Path(EXPORT_MARK), ["earmark wrote this folder, and does not take its audio for calls.\n"])
        return parts

    def _count(self, own: ExportedCall) -> None:
        turns = [(part.side, part.turn) for part in own.utterances] if self._formats <= WITH_AUDIO else own.turns
        spoken, totals = defaultdict[int, float](float), self.totals
        for side, turn in turns:
            spoken[side] += turn.end - turn.start
            totals["wrong_turns"] += (turn.end - turn.start) * (1 - (turn.confidence or 0))
        for side, seconds in spoken.items():
            member = own.call.members[side]
            self._ledger.add_speech(self._plan.part_of(member.side_id), member.label, seconds)
            totals["seconds"] += seconds
            totals["wrong_links"] += seconds * (0 if member.link_probability is None else 1 - member.link_probability)
        totals["calls"] += 1
        totals["checked"] += own.call.recording.is_checked
        totals["utterances"] += len(own.utterances)
        totals["with_text"] += sum(bool(part.text) for part in own.utterances)

    def _add_audio(self, kept: Sequence[ExportedCall]) -> None:
        segments = [self._segments(own) for own in kept]
        orders = [self._order(*own) for own in zip(kept, segments, strict=True)]
        for own, every, written in zip(kept, segments, self._write(orders), strict=True):
            if not written:
                self.missing.append(own.call)
                continue
            call, by_length, taken = (
                own.call,
                sorted(every, key=lambda pair: pair[1].start - pair[1].end),
                Counter[int](),
            )
            for side, segment in by_length:
                part = self._plan.part_of(side_id := call.side_ids[side])
                self._ledger.add_wav(
                    part, Wav(segment.wav, str(self._plan.home / "audio" / f"{segment.wav}.wav"), *written)
                )
                self._ledger.add_segment(part, segment)
                taken[side] += 1
                if (
                    taken[side] <= CLIPS_OF_A_SIDE
                    and segment.end - segment.start >= SHORTEST_CLIP
                    and not call.members[side].recorded
                ):
                    person = self._plan.person_of(side_id)
                    self._ledger.add_trial_clip(
                        part, person, segment.speaker, call.duplicate_of or call.id, segment.clip
                    )

    def _write(self, orders: Sequence[CutList]) -> list[tuple[int, int] | None]:
        """It waits for all of them, so that no worker is still writing if the export is stopped and cleared away."""
        return list(in_parallel(write_cuts, orders, self._jobs))

    def _segments(self, own: ExportedCall) -> list[tuple[int, Segment]]:
        call, segments = own.call, []
        word, tracks = self._ledger.word("call", call.id), [side.track for side in call.analysis.sides]
        speakers = {
            side: self._ledger.word("speaker", call.speakers[side]) for side in {part.side for part in own.utterances}
        }
        for part in own.utterances:
            turn, wav = part.turn, word + f"-{'AB'[tracks[part.side]]}" * (len(set(tracks)) > 1)
            folders = ExportFormat.CLIPS, self._plan.part_of(call.side_ids[part.side]), speakers[part.side], word
            clip = f"{'/'.join(filter(None, folders))}/{round(100 * turn.start):07d}.wav"
            about = turn.speaker, call.id, turn.confidence or 0, part.text, clip
            segments.append((part.side, Segment(speakers[part.side], wav, turn.start, turn.end, *about)))
        return segments

    def _order(self, own: ExportedCall, segments: Sequence[tuple[int, Segment]]) -> CutList:
        tracks, cuts = [side.track for side in own.call.analysis.sides], []
        if self._formats & MANIFESTS.keys():
            for wav, track in {segment.wav: tracks[side] for side, segment in segments}.items():
                only = (
                    None if own.has_everyone else [part.turn for part in own.utterances if tracks[part.side] == track]
                )
                cuts.append(Cut(self._draft / "audio" / f"{wav}.wav", track, only=only))
        if self._formats & WITH_CLIPS:
            cuts += [
                Cut(self._draft / segment.clip, tracks[side], segment.start, segment.end) for side, segment in segments
            ]
        return CutList(own.call.recording, own.call.analysis.layout, cuts, self._plan.original)

    def _write_huggingface(self, part: str) -> None:
        """The files have numbers for names, since the loader takes a word such as "test" in a path for a split."""

        def lines() -> Iterator[str]:
            for number, segment in enumerate(self._ledger.segments(part)):
                name = f"{number // FILES_IN_FOLDER:04d}/{number:08d}.wav"
                if not number % FILES_IN_FOLDER:
                    (self._draft / folder / name).parent.mkdir()
                try:
                    os.link(f"{self._draft}/{segment.clip}", f"{self._draft}/{folder}/{name}")
                except OSError:  # not every file system has hard links
                    shutil.copy(self._draft / segment.clip, self._draft / folder / name)
                yield huggingface_line(segment, name)

        folder = Path(ExportFormat.HUGGINGFACE, part or PARTS[0])
        self._append(folder / "metadata.jsonl", lines())

    def _add_voiceprints(self, kept: Sequence[ExportedCall]) -> None:
        sides = [(own.call, n) for own in kept if own.call.comparable for n in sorted({n for n, _ in own.turns})]
        prints = {
            (call.id, n + 1, call.speakers[n], side.seconds): side.voiceprint
            for call, n in sides
            if (side := call.analysis.sides[n]).voiceprint is not None
        }
        header = [] if (self._draft / VOICEPRINT_ROWS).exists() else [("call", "side", "speaker", "seconds")]
        self._append(VOICEPRINT_ROWS, [to_lines([*header, *prints])])
        with (self._draft.parent / "voiceprints").open("ab") as file:
            for voiceprint in prints.values():
                self._voiceprint_width = file.write(np.asarray(voiceprint, np.float32).tobytes()) // 4

    def _finish_voiceprints(self) -> None:
        width = self._voiceprint_width
        rows = (
            np.memmap(self._draft.parent / "voiceprints", np.float32, "r").reshape(-1, width) if width else np.empty(0)
        )
        np.save(self._draft / VOICEPRINT_ROWS.with_suffix(".npy"), rows)

    def _path(self, kind: ExportFormat, call: str, suffix: str) -> Path:
        path = self._draft.joinpath(kind, *(part if part.strip(".") else "_" for part in f"{call}{suffix}".split("/")))
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _append(self, name: Path, lines: Iterable[str]) -> None:
        (self._draft / name).parent.mkdir(parents=True, exist_ok=True)
        with (self._draft / name).open("a", encoding="utf-8", newline="") as file:
            file.writelines(lines)
