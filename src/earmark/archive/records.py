"""What an archive holds."""

import re
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from earmark.audio.envelope import Sound
from earmark.audio.source import Source
from earmark.core.arrays import Floats, Ints
from earmark.core.options import Channel, Status
from earmark.core.results import Analysis, Layout
from earmark.core.timeline import SAMPLE_RATE, Seconds, Turn

SPEAKER_ID = "S%04d"
NO_LINK = -1.0  # stored as the link probability of a side that is linked to no other


class Repair(IntEnum):
    """Whether a call was split again with the archive's voices."""

    UNTRIED = 0
    TRIED = 1
    REPAIRED = 2


class Role(IntEnum):
    UNKNOWN = 0
    AGENT = 1
    CUSTOMER = 2

    @property
    def word(self) -> str:
        return self.name.lower() if self else ""


@dataclass(frozen=True)
class Recording:
    """A call's file, as it was when it was read."""

    call: str
    source: Source
    size: int = 0
    modified: int = 0
    digest: str = ""  # empty if the file could not be opened
    method: str = ""
    given: str = ""  # the speech regions or turns that the user gave, as JSON
    sound: Sound | None = field(default=None, compare=False, repr=False)  # only when it has just been decoded
    absorbs: tuple[str, ...] = field(default=(), compare=False)  # calls that were its channels, read too early

    @property
    def is_checked(self) -> bool:
        """Whether the given turns are a reviewer's."""
        return '"checked": true' in self.given[-20:]


@dataclass(frozen=True)
class Sample:
    """Speech of one known voice. The audio is kept, so that any later model or detector can use it."""

    audio: Ints  # 16-bit, with the pauses cut out
    voiceprint: Floats | None = None  # None if it is not of the archive's present model

    @property
    def seconds(self) -> Seconds:
        return len(self.audio) / SAMPLE_RATE


@dataclass(frozen=True)
class Member:
    """A side's place in the archive."""

    side_id: int  # it stays the same when the call is read again
    speaker_id: str
    label: str  # the name, or else the id
    role: Role
    recorded: bool  # the same audio is a side of another call
    link_probability: float | None  # that it belongs with its speaker's other sides; None if there are none


@dataclass(frozen=True)
class Call:
    number: int  # its row in the database
    recording: Recording
    analysis: Analysis
    status: Status
    members: tuple[Member, ...]  # one for each side
    comparable: bool  # its voiceprints are of the archive's present model
    dropped: bool  # it is doubtful, and the user keeps such calls out of the linking
    duplicate_of: str
    log: dict[str, str]  # its row in the phone system's call log
    day: str = ""  # this and the account are from that row
    account: str = ""
    talk: dict[str, Any] = field(default_factory=dict)  # see core/talk.py

    @property
    def id(self) -> str:
        return self.recording.call

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(member.speaker_id for member in self.members)

    @property
    def side_ids(self) -> tuple[int, ...]:
        return tuple(member.side_id for member in self.members)

    @property
    def speakers(self) -> tuple[str, ...]:
        return tuple(member.label for member in self.members)

    @property
    def reason(self) -> str:
        if self.analysis.sides and not self.comparable:
            return "its recording could not be read again, so it keeps the result of an earlier model"
        return "" if self.status is Status.OK else self.analysis.reason

    def is_linked(self, side: int) -> bool:
        return self.comparable and not self.dropped and self.analysis.sides[side].voiceprint is not None

    def channel(self, side: int) -> str:
        return list(Channel)[self.analysis.sides[side].track] if self.analysis.layout is Layout.STEREO else ""

    def turns(self) -> list[Turn]:
        sides = zip(self.analysis.sides, self.speakers, strict=True)
        return sorted(turn for side, speaker in sides for turn in side.turns(speaker))


def speaker_label(number: int) -> str:
    return SPEAKER_ID % number


def speaker_number(label: str) -> int | None:
    return int(label[1:]) if re.fullmatch(r"[Ss][0-9]{4,12}", label) else None
