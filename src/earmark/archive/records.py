"""What an archive holds."""

import re
from dataclasses import dataclass
from pathlib import Path

from earmark.arrays import Floats, Ints
from earmark.options import DOUBTFUL_BELOW, DiarizerName, Linkage
from earmark.results import Analysis, Status
from earmark.timeline import SAMPLE_RATE, Seconds, Turn


@dataclass(frozen=True)
class Settings:
    """How the archive is made. They hold for later runs until the user changes them."""

    model: str  # "campplus", "builtin" or a path
    model_digest: str
    diarizer: DiarizerName
    linkage: Linkage = Linkage.AVERAGE
    drop_doubtful: bool = False
    doubtful_below: float = DOUBTFUL_BELOW
    speakers: int | None = None  # in each call, if the user forces it
    notice: str = ""  # why a default model was not used

    @property
    def method(self) -> str:
        """Calls analysed by another method are out of date."""
        return f"{self.model_digest} {self.diarizer} {self.speakers or 'counted'}"


@dataclass(frozen=True)
class Recording:
    """A call's file, as it was when it was read."""

    call: str
    path: Path
    size: int = 0
    modified: int = 0
    digest: str = ""  # empty if the file could not be opened
    method: str = ""
    given: str = ""  # the speech regions or turns that the user gave, as JSON


@dataclass(frozen=True)
class Sample:
    """Speech of one known voice. The audio is kept, so that any later model or detector can use it."""

    audio: Ints  # 16-bit, with the pauses cut out
    voiceprint: Floats | None = None  # None if it is not of the archive's present model

    @property
    def seconds(self) -> Seconds:
        return len(self.audio) / SAMPLE_RATE


@dataclass(frozen=True)
class Call:
    number: int  # its row in the database
    recording: Recording
    analysis: Analysis
    status: Status
    ids: tuple[str, ...]  # the speaker of each side
    speakers: tuple[str, ...]  # the same, with names in place of the ids that have one
    comparable: bool  # its voiceprints are of the archive's present model
    dropped: bool  # it is doubtful, and the user keeps such calls out of the linking
    duplicate_of: str = ""  # this and the next are known only once the whole archive has been gone through
    recorded: frozenset[int] = frozenset()  # the sides that are a recording, heard in other calls too

    @property
    def id(self) -> str:
        return self.recording.call

    @property
    def reason(self) -> str:
        if self.analysis.sides and not self.comparable:
            return "its recording could not be read again, so it keeps the result of an earlier model"
        return "" if self.status is Status.OK else self.analysis.reason

    def is_linked(self, side: int) -> bool:
        return self.comparable and not self.dropped and self.analysis.sides[side].voiceprint is not None

    def turns(self) -> list[Turn]:
        sides = zip(self.analysis.sides, self.speakers, strict=True)
        return sorted(turn for side, speaker in sides for turn in side.turns(speaker))


def speaker_label(number: int) -> str:
    return f"S{number:04d}"


def speaker_number(label: str) -> int | None:
    return int(label[1:]) if re.fullmatch(r"[Ss][0-9]{4,12}", label) else None
