"""One call's turns, as the API gives them."""

from dataclasses import dataclass
from html import escape
from typing import Any

from earmark.core.errors import EarmarkError
from earmark.core.options import Status
from earmark.core.timeline import Seconds, Turn, format_clock

LANE, WIDTH, MARGIN = 24, 600, 150  # pixels


@dataclass(frozen=True)
class Diarization:
    call: str
    seconds: Seconds
    status: Status
    confidence: float | None  # the probability that under 1% of the speech has the wrong speaker
    reason: str  # empty when the status is ok
    turns: list[Turn]  # without an archive, the voice heard first is "A"

    def to_annotation(self) -> Any:
        """A pyannote.core.Annotation."""
        try:
            from pyannote.core import Annotation, Segment
        except ImportError:
            raise EarmarkError("an Annotation needs pyannote.core: install that first") from None
        annotation = Annotation(uri=self.call)
        for track, turn in enumerate(self.turns):
            annotation[Segment(turn.start, turn.end), track] = turn.speaker
        return annotation

    def _repr_svg_(self) -> str:
        """A notebook draws this: a lane of turns for each speaker."""
        lanes = {speaker: n for n, speaker in enumerate(dict.fromkeys(turn.speaker for turn in self.turns))}
        scale, bottom = WIDTH / (self.seconds or 1), LANE * len(lanes) + 14
        parts = [f'<text y="{LANE * n + 15}">{escape(speaker)}</text>' for speaker, n in lanes.items()]
        parts += [
            f'<rect x="{MARGIN + turn.start * scale:.1f}" y="{LANE * lanes[turn.speaker]}" height="{LANE - 4}" '
            f'width="{(turn.end - turn.start) * scale:.1f}" fill="hsl({220 + 137 * lanes[turn.speaker]},60%,55%)"/>'
            for turn in self.turns
        ]
        parts += [
            f'<text x="{MARGIN}" y="{bottom}">{escape(self.call)}: {self.status}</text>',
            f'<text x="{MARGIN + WIDTH}" y="{bottom}" text-anchor="end">{format_clock(self.seconds)}</text>',
        ]
        size = f'width="{MARGIN + WIDTH}" height="{bottom + 6}" font-family="sans-serif" font-size="13" fill="gray"'
        return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(parts)}</svg>'
