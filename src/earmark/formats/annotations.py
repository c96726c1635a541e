"""One call's turns, as the text of a file."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import pairwise

from earmark.core.options import ExportFormat, Status
from earmark.core.timeline import Seconds, Turn
from earmark.formats.rttm import to_rttm


@dataclass(frozen=True)
class Annotation:
    """What is exported of one call."""

    call: str
    path: str
    seconds: Seconds
    status: Status
    confidence: float | None
    log: dict[str, str]  # its row in the call log
    speakers: tuple[str, ...]  # of each side
    roles: tuple[str, ...]  # of each side
    turns: list[tuple[int, Turn]]  # each with its side, in order of time
    checked: bool = False


def as_rttm(annotation: Annotation) -> str:
    return to_rttm(annotation.call, [turn for _, turn in annotation.turns])


def as_json(annotation: Annotation) -> str:
    about = {
        name: getattr(annotation, name)
        for name in ("call", "path", "seconds", "status", "confidence", "checked", "log")
    }
    turns = [asdict(turn) | {"side": side + 1, "role": annotation.roles[side]} for side, turn in annotation.turns]
    return json.dumps(about | {"turns": turns}) + "\n"


def as_audacity(annotation: Annotation) -> str:
    return "".join(f"{turn.start:.6f}\t{turn.end:.6f}\t{turn.speaker}\n" for _, turn in annotation.turns)


def as_textgrid(annotation: Annotation) -> str:
    """Praat's long text format, with a tier for each side, whose intervals must cover the whole call."""
    turns, speakers = annotation.turns, annotation.speakers
    sides, end = sorted({side for side, _ in turns}), max(annotation.seconds, *(turn.end for _, turn in turns))
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", f"xmax = {end}"]
    lines += ["tiers? <exists>", f"size = {len(sides)}", "item []:"]
    for tier, side in enumerate(sides, 1):
        label = speakers[side].replace('"', '""')
        name = label if speakers.count(speakers[side]) == 1 else f"{label} {side + 1}"
        edges = [0, *(at for n, turn in turns if n == side for at in (turn.start, turn.end)), end]
        intervals = [(a, b, label * (n % 2)) for n, (a, b) in enumerate(pairwise(edges)) if b > a]
        lines += [f"    item [{tier}]:", '        class = "IntervalTier"', f'        name = "{name}"']
        lines += ["        xmin = 0", f"        xmax = {end}", f"        intervals: size = {len(intervals)}"]
        for number, (start, stop, text) in enumerate(intervals, 1):
            lines += [f"        intervals [{number}]:"]
            lines += [f"            {line}" for line in (f"xmin = {start}", f"xmax = {stop}", f'text = "{text}"')]
    return "\n".join(lines) + "\n"


WRITERS: dict[ExportFormat, tuple[str, Callable[[Annotation], str]]] = {
    ExportFormat.RTTM: (".rttm", as_rttm),
    ExportFormat.JSON: (".json", as_json),
    ExportFormat.TEXTGRID: (".TextGrid", as_textgrid),
    ExportFormat.AUDACITY: (".txt", as_audacity),
}
