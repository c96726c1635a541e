"""`open`: an archive's results as records, for a notebook or a script."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

from earmark.archive.database import open_for_reading, require_archive
from earmark.archive.records import Call
from earmark.archive.store import CALLS_AT_ONCE
from earmark.archive.transcripts import load_words, texts_of_turns
from earmark.commands.speakers import speakers
from earmark.core.diarization import Diarization
from earmark.core.files import PathLike
from earmark.core.timeline import Word

type Record = dict[str, Any]


@dataclass(frozen=True)
class Archive:
    """Each method reads the archive as it then is, a few calls at a time. `pandas.DataFrame` takes what it yields."""

    path: Path

    def calls(self) -> Iterator[Record]:
        for call, _ in self._each(None):
            own = {
                "call": call.id,
                "path": call.recording.source.path,
                "status": call.status.value,
                "confidence": call.analysis.confidence,
                "seconds": call.analysis.seconds,
                "speakers": call.speakers,
                "duplicate_of": call.duplicate_of,
                "checked": call.recording.is_checked,
                **call.talk,
            }
            yield own | {f"log_{title}" if title in own else title: cell for title, cell in call.log.items()}

    def speakers(self) -> Iterator[Record]:
        yield from map(vars, speakers(self.path))

    def turns(self, call: str | None = None) -> Iterator[Record]:
        """Of one call, or of all. `text` is empty unless words were kept."""
        for own, words in self._each(call):
            texts, sides = texts_of_turns(own, words), enumerate(zip(own.analysis.sides, own.speakers, strict=True))
            turns = [(turn, n, place) for n, (side, label) in sides for place, turn in enumerate(side.turns(label))]
            for turn, side, place in sorted(turns):
                times = {"start": turn.start, "end": turn.end, "confidence": turn.confidence}
                yield {
                    "call": own.id,
                    "side": side + 1,
                    "speaker": turn.speaker,
                    **times,
                    "text": texts.get((side, place), ""),
                }

    def voiceprints(self) -> Iterator[Record]:
        """Of every side that has one from the archive's present model."""
        for call, _ in self._each(None):
            for place, (side, label) in enumerate(zip(call.analysis.sides, call.speakers, strict=True), 1):
                if call.comparable and side.voiceprint is not None:
                    yield {
                        "call": call.id,
                        "side": place,
                        "speaker": label,
                        "seconds": side.seconds,
                        "voiceprint": side.voiceprint,
                    }

    def diarization(self, call: str) -> Diarization:
        """What `diarize` gives, with the archive's names and corrections."""
        ((own, _),) = self._each(call)
        return Diarization(own.id, own.analysis.seconds, own.status, own.analysis.confidence, own.reason, own.turns())

    def _each(self, call: str | None) -> Iterator[tuple[Call, list[Word]]]:
        with open_for_reading(self.path) as store:
            for calls in batched([store.call(call)] if call else store.each_call(), CALLS_AT_ONCE, strict=False):
                words = load_words(store, (own.id for own in calls))
                yield from ((own, words.get(own.id, [])) for own in calls)


def open(archive: PathLike) -> Archive:
    """An archive, to read. Nothing is loaded until it is asked for."""
    require_archive(Path(archive))
    return Archive(Path(archive).absolute())
