"""What an archive holds."""

from dataclasses import dataclass
from pathlib import Path

from earmark.options import DOUBTFUL_BELOW, DiarizerName, Linkage
from earmark.results import Analysis, Status
from earmark.timeline import Turn


@dataclass(frozen=True)
class Settings:
    """How the archive is made. They hold for later runs until the user changes them."""

    model: str  # "campplus", "builtin" or a path
    model_digest: str
    diarizer: DiarizerName
    linkage: Linkage = Linkage.AVERAGE
    drop_doubtful: bool = False
    doubtful_below: float = DOUBTFUL_BELOW
    notice: str = ""  # why a default model was not used

    @property
    def method(self) -> str:
        """Calls analysed by another method are out of date."""
        return f"{self.model_digest} {self.diarizer}"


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
class Call:
    recording: Recording
    analysis: Analysis
    status: Status
    speakers: tuple[str, ...]  # one label for each side
    comparable: bool  # its voiceprints are of the archive's present model
    dropped: bool  # it is doubtful, and the user keeps such calls out of the linking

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
